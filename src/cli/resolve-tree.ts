// A resolution for people: under each Subscription, what it brings in and why.
import { explain, explainBlocked } from '../resolve/explain.ts';
import type { Problem } from '../resolve/problem.ts';
import type { Resolution, ResolvedGroup, Selection } from '../resolve/resolution.ts';
import { countOf, listOf } from '../text/prose.ts';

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
  const byName = new Map(selections.map((selection) => [selection.bundle.name, selection]));
  const shown = new Set<Selection>();
  const lines: string[] = [];

  const showDependencies = (selection: Selection, indent: string) => {
    shown.add(selection);
    for (const [index, name] of selection.dependsOn.entries()) {
      const [branch, below] = index === selection.dependsOn.length - 1 ? ['└─ ', '   '] : ['├─ ', '│  '];
      const needs = selection.requires
        .filter(({ metBy }) => metBy === name)
        .map(({ requirement }) => requirement);
      const provider = byName.get(name);
      const unfold = provider && !shown.has(provider) && provider.subscriptions.length === 0;
      const origin = unfold
        ? `channel ${provider.channel}`
        : !provider
          ? 'installed'
          : shown.has(provider)
            ? 'see above'
            : 'see below';
      lines.push(`${indent}${branch}${name} (${origin}), for ${listOf(needs, { limit: 2 })}`);
      if (unfold) showDependencies(provider, indent + below);
    }
  };

  for (const name of subscriptions) {
    const selection = selections.find((candidate) => candidate.subscriptions.includes(name));
    const installed = problem.subscriptions.find((request) => request.name === name)?.installedCSV;
    const upgrade = blocked.find(({ subscription }) => subscription === name);
    if (selection) {
      lines.push(
        `${name}: ${installed ? `upgrade ${installed} to` : 'install'} ${selection.bundle.name} (channel ${selection.channel})`,
      );
      if (!shown.has(selection)) showDependencies(selection, '');
    } else {
      lines.push(`${name}: keep ${installed}${upgrade ? '' : ', which is up to date'}`);
    }
    if (upgrade) lines.push(...indented(explainBlocked(upgrade)));
  }

  // Dependents come last in the batches, and lead to the rest.
  for (const selection of selections.toReversed()) {
    if (shown.has(selection)) continue;
    lines.push(`${selection.bundle.name} (channel ${selection.channel}), which an installed operator needs`);
    showDependencies(selection, '');
  }
  return lines;
}

function indented(text: string): string[] {
  return text.split('\n').map((line) => `  ${line}`);
}
