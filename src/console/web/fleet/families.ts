// A family is a set of operators connected by dependencies. It is laid out with dependents left of what they require.
import { Graph, layout, type Point } from '@dagrejs/dagre';
import type { OperatorRow } from '../../../client/model.ts';
import { idOf } from './operator-rows.ts';

export const NODE = { width: 224, height: 52 };

export interface Drawing {
  width: number;
  height: number;
  /** In the order of the family's members. */
  nodes: Point[];
  edges: Point[][];
}

/** Families come in the order of their first members. An operator with no dependencies or dependents is in none. */
export function familiesAmong(operators: OperatorRow[]): OperatorRow[][] {
  const families = new Map(operators.map((operator) => [idOf(operator), new Set([operator])]));
  for (const operator of operators) {
    for (const required of operator.requires) {
      const own = families.get(idOf(operator)) ?? new Set();
      for (const member of families.get(idOf(required)) ?? []) families.set(idOf(member), own.add(member));
    }
  }
  return [...new Set(families.values())].filter(({ size }) => size > 1).map((family) => [...family]);
}

/** Families of the same shape have the same drawing. */
export function shapeOf(family: OperatorRow[]): string {
  return JSON.stringify(family.map((operator) => [operator, ...operator.requires].map(idOf)));
}

export function draw(family: OperatorRow[]): Drawing {
  const graph = new Graph().setGraph({ rankdir: 'LR', nodesep: 14, ranksep: 56, marginx: 4, marginy: 4 });
  for (const operator of family) graph.setNode(idOf(operator), { ...NODE });
  for (const operator of family) {
    for (const required of operator.requires.map(idOf)) {
      if (graph.hasNode(required)) graph.setEdge(idOf(operator), required, {});
    }
  }
  layout(graph);
  const { width = 0, height = 0 } = graph.graph();
  const sideOf = (id: string, side: number) => ({
    x: graph.node(id).x + (side * NODE.width) / 2,
    y: graph.node(id).y,
  });
  return {
    width,
    height,
    nodes: family.map((operator) => sideOf(idOf(operator), -1)),
    edges: graph.edges().map((edge) => {
      const side = graph.node(edge.v).x < graph.node(edge.w).x ? 1 : -1;
      // Between neighbouring columns an edge needs no waypoint. Further, it must pass the boxes on the way.
      const waypoints: Point[] = graph.edge(edge).points.slice(1, -1);
      return [
        sideOf(edge.v, side),
        ...(waypoints.length > 1 ? around(waypoints, side) : []),
        sideOf(edge.w, -side),
      ];
    }),
  };
}

/** Every second waypoint lies in a column of boxes. The edge runs level through each of those. */
function around(waypoints: Point[], side: number): Point[] {
  return waypoints
    .filter((_, index) => index % 2 === 1)
    .flatMap(({ x, y }) => [-side, side].map((end) => ({ x: x + (end * NODE.width) / 2, y })));
}
