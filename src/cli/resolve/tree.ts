// A resolution for people: under each Subscription, what it brings in and why.
import { explain, explainBlocked } from '../../resolve/explain.ts';
import type { Problem } from '../../resolve/problem.ts';
import type { Resolution, ResolvedGroup, Selection } from '../../resolve/resolution.ts';
import { countOf, listOf } from '../../text/prose.ts';

export function treeOf({ resolved, failed }: Resolution, problem: Problem): string {
  const count = resolved.flatMap(({ install }) => install.flat()).length;
  const summary = [count === 0 ? 'Nothing to install.' : `${countOf(count, 'bundle')} to install.`];
  const blocks = [
    resolved.flatMap((group) => linesOf(group, problem)),
    ...failed.map(({ subscriptions, failure }) => [
      `${listOf(subscriptions)} cannot be resolved:`,
      ...indented(explain(failure)),
    ]),
    resolved.length > 0 ? summary : [],
  ];
  return blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map((line) => line.replaceAll('\n', ' ')).join('\n'))
    .join('\n\n');
}

function linesOf({ subscriptions, install, blocked }: ResolvedGroup, problem: Problem): string[] {
  const selections = install.flat();
  const shown = new Set<Selection>();
  const below = (selection: Selection) => branchesBelow(selection, selections, shown);
  const lines: string[] = [];

  for (const name of subscriptions) {
    const selection = selections.find((candidate) => candidate.subscriptions.includes(name));
    const installed = problem.subscriptions.find((request) => request.name === name)?.installedCSV;
    const upgrade = blocked.find(({ subscription }) => subscription === name);
    if (selection) {
      const action = installed ? `upgrade ${installed} to` : 'install';
      lines.push(`${name}: ${action} ${titleOf(selection)}`, ...below(selection));
    } else {
      lines.push(`${name}: keep ${installed}${upgrade ? '' : ', which is up to date'}`);
    }
    if (upgrade) lines.push(...indented(explainBlocked(upgrade)));
  }

  // Dependents come last in the batches, and lead to the rest.
  for (const selection of selections.toReversed()) {
    if (shown.has(selection)) continue;
    lines.push(`${titleOf(selection)}, which an installed operator needs`, ...below(selection));
  }
  return lines;
}

/** Draws each bundle's dependencies once, and adds what it has drawn to `shown`. */
function branchesBelow(selection: Selection, selections: Selection[], shown: Set<Selection>): string[] {
  if (shown.has(selection)) return [];
  shown.add(selection);
  const providerLines = (name: string): string[] => {
    const provider = selections.findLast(({ bundle }) => bundle.name === name);
    if (!provider) return [`${name} (installed)`];
    if (shown.has(provider)) return [`${name} (see above)`];
    if (provider.subscriptions.length > 0) return [`${name} (see below)`];
    return [titleOf(provider), ...branchesBelow(provider, selections, shown)];
  };
  return selection.dependsOn.flatMap((name, index, { length }) => {
    const [branch, trunk] = index === length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
    const needs = selection.requires
      .filter(({ metBy }) => metBy === name)
      .map(({ requirement }) => requirement);
    const [title, ...rest] = providerLines(name);
    return [`${branch}${title}, for ${listOf(needs, { limit: 2 })}`, ...rest.map((line) => trunk + line)];
  });
}

function titleOf({ bundle, channel }: Selection): string {
  return `${bundle.name} (channel ${channel})`;
}

function indented(text: string): string[] {
  return text.split('\n').map((line) => `  ${line}`);
}
