// Questions about the syntax tree of a CEL rule.
import type { parse } from '@bufbuild/cel';

export type Expr = ReturnType<typeof parse>['expr'];

export function childrenOf({ exprKind: node }: Expr): Expr[] {
  const present = (children: (Expr | undefined)[]) => children.filter((child) => child !== undefined);
  switch (node.case) {
    case 'selectExpr':
      return present([node.value.operand]);
    case 'callExpr':
      return present([node.value.target, ...node.value.args]);
    case 'listExpr':
      return node.value.elements;
    case 'structExpr':
      return node.value.entries.flatMap(({ keyKind, value }) =>
        present([keyKind.case === 'mapKey' ? keyKind.value : undefined, value]),
      );
    case 'comprehensionExpr': {
      const { iterRange, accuInit, loopCondition, loopStep, result } = node.value;
      return present([iterRange, accuInit, loopCondition, loopStep, result]);
    }
    default:
      return [];
  }
}

export function sizeOf(expr: Expr): number {
  return childrenOf(expr).reduce((size, child) => size + sizeOf(child), 1);
}

/** Nearly every real rule is `properties.exists(p, …)`, with a test that looks at nothing but `p`. */
export function testsPropertiesSingly(expr: Expr): boolean {
  if (expr.exprKind.case !== 'comprehensionExpr') return false;
  const { iterRange, loopStep } = expr.exprKind.value;
  const isProperties = ({ exprKind: node }: Expr) =>
    node.case === 'identExpr' && node.value.name === 'properties';
  const mentions = (part: Expr): boolean => isProperties(part) || childrenOf(part).some(mentions);
  const isExists = loopStep?.exprKind.case === 'callExpr' && loopStep.exprKind.value.function === '_||_';
  return isExists && iterRange !== undefined && isProperties(iterRange) && !mentions(loopStep);
}
