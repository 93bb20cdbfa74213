// Restates a conflict as plain data, in the terms of packages and versions.
import {
  type Candidate,
  type Dependency,
  type Goal,
  nameOf,
  type Need,
  readClaim,
  releaseOf,
} from './candidate.ts';
import { type Conflict, statementOf } from './conflict.ts';
import type { Absence, Fact, Release } from './failure.ts';
import { MOST_PER_REQUIREMENT, packagesThatMayPass } from './listing.ts';
import { groupBy } from '../collections.ts';
import { setAsideIn } from './offer.ts';
import { describeTest, passes, type Test } from './requirement.ts';
import type { Universe } from './universe.ts';

export function factsOf({ needs, clashes }: Conflict, universe: Universe): Fact[] {
  const statements = groupBy(needs, (need) => (need.kind === 'goal' ? need : statementOf(need)));
  return [
    ...statements.map((statement) => factOf(statement, universe)),
    ...groupBy(clashes, ({ claim }) => claim).map((group): Fact => ({
      kind: 'exclusive',
      ...readClaim(group[0].claim),
      rivals: releasesOf(group.flatMap(({ between }) => between)),
    })),
  ];
}

function factOf(statement: [Need, ...Need[]], universe: Universe): Fact {
  const [first] = statement;
  if (first.kind === 'goal') return goalFact(first);
  const owners = releasesOf(statement.flatMap((need) => (need.kind === 'goal' ? [] : [need.of])));
  if (first.kind === 'ban') return { kind: 'unusable', bundles: owners, flaw: first.flaw };

  const { test, message } = first.requirement;
  const providers = releasesOf(first.options);
  return {
    kind: 'requires',
    dependents: owners,
    requirement: describeTest(test),
    package: test.kind === 'package' ? test.name : undefined,
    message,
    providers,
    absence: providers.length === 0 ? absenceOf(first, universe) : undefined,
  };
}

function goalFact({ request, installed, fixed, settled, options }: Goal): Fact {
  if (installed && (fixed || !request)) {
    return { kind: 'kept', operator: releaseOf(installed), subscription: request?.name };
  }
  const { name, package: pkg, channel, startingCSV, version } = request!;
  return {
    kind: 'subscribed',
    subscription: name,
    package: pkg,
    channel,
    startingCSV: installed ? undefined : startingCSV,
    version,
    installed: installed && releaseOf(installed),
    candidates: releasesOf(options),
    settled,
  };
}

function absenceOf({ requirement: { test } }: Dependency, { catalogs }: Universe): Absence {
  const contents = catalogs.flatMap(({ content }) => content ?? []);
  const bundles = contents.flatMap((content) =>
    [...packagesThatMayPass(content, test)].flatMap((pkg) => pkg.bundles),
  );

  // A CEL rule is too expensive to run over a catalog again for the sake of a hint.
  const meter = { spent: 0, limit: MOST_PER_REQUIREMENT };
  const skipped = isPlain(test) ? bundles.filter((bundle) => passes(test, bundle, meter)) : [];
  if (skipped.length > 0) {
    return {
      kind: 'skipped',
      providers: skipped.map(({ name, package: pkg, version }) => ({ name, package: pkg, version })),
    };
  }
  const nowhere: Absence = {
    kind: 'nowhere',
    catalogs: catalogs.filter(({ content }) => content).map(nameOf),
  };
  if (test.kind !== 'package') return nowhere;
  const versions = [...new Set(bundles.map(({ version }) => version))];
  return (
    setAsideIn(catalogs, test.name) ?? (versions.length > 0 ? { kind: 'other-versions', versions } : nowhere)
  );
}

function isPlain({ kind }: Test): boolean {
  return kind === 'package' || kind === 'api';
}

/** A bundle that is in several channels or catalogs is one release. */
function releasesOf(candidates: readonly Candidate[]): Release[] {
  const releases = candidates.flatMap((candidate) =>
    candidate.kind === 'unread' ? [] : [releaseOf(candidate)],
  );
  return groupBy(releases, (release) => JSON.stringify(release)).map(([release]) => release);
}
