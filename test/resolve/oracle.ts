// The rules of resolution, written out in the slowest and plainest way, for checking the resolver against.
// It shares no code with it. A world is as in world.ts: one catalog, whose channels are simple chains.

const major = (name) => Number(name.slice(1));
const valuesOf = (traits, type) => traits.filter((trait) => trait.type === type).map(({ value }) => value);
const settingsOf = (traits) =>
  Object.assign({ channels: ['stable'] }, ...traits.filter((trait) => !trait.type));

export class Oracle {
  readonly entries;
  readonly installed;
  readonly goals;

  constructor({ bundles, subscribe, installed }) {
    const names = Object.keys(bundles);
    const describe = (name) => ({
      name,
      traits: bundles[name],
      apis: valuesOf(bundles[name], 'olm.gvk').map(({ kind }) => kind),
    });
    const defaultOf = (name) => settingsOf(bundles[names.find((other) => other[0] === name[0])!]).channels[0];
    const rank = ({ name, channel }) =>
      `${Number(channel !== defaultOf(name))} ${name[0]} ${channel} ${9 - major(name)}`;
    this.entries = names
      .flatMap((name) =>
        settingsOf(bundles[name]).channels.map((channel) => ({ ...describe(name), channel })),
      )
      .sort((a, b) => (rank(a) < rank(b) ? -1 : 1));

    const subscribed = subscribe.map(({ to }) => to).filter((to) => to.length > 1);
    this.installed = [...installed, ...subscribed].sort().map(describe);

    // Unsubscribed CSVs, then installed Subscriptions, then newcomers, each by name.
    const sorted = subscribe.toSorted((a, b) => b.to.length - a.to.length || (a.to < b.to ? -1 : 1));
    this.goals = [
      ...this.installed
        .filter(({ name }) => installed.includes(name))
        .map((operator) => ({ options: [operator] })),
      ...sorted.map((request) => ({
        name: request.to[0],
        isNew: request.to.length === 1,
        options: this.#optionsOf(request),
      })),
    ];
  }

  #optionsOf({ to, channel }) {
    const offered = this.entries.filter(
      (entry) => entry.name[0] === to[0] && (!channel || entry.channel === channel),
    );
    if (to.length === 1) return offered;
    const isStep = (entry) => {
      const before = offered.find(
        (other) => other.channel === entry.channel && major(other.name) < major(entry.name),
      );
      return before?.name === to || (settingsOf(entry.traits).skipRange && major(to) < major(entry.name));
    };
    return [...offered.filter(isStep), this.installed.find(({ name }) => name === to)];
  }

  #needsOf({ traits }) {
    const meets = ({ type, value }, candidate) => {
      if (type === 'olm.gvk.required') return candidate.apis.includes(value.kind);
      const [, operator, bound] = /^(\D*)(\d)/.exec(value.versionRange)!;
      const order = major(candidate.name) - Number(bound);
      return (
        candidate.name[0] === value.packageName &&
        { '': order === 0, '>=': order >= 0, '<': order < 0 }[operator]
      );
    };
    return traits
      .filter(({ type }) => type?.endsWith('.required'))
      .map((requirement) =>
        [...this.installed, ...this.entries].filter((candidate) => meets(requirement, candidate)),
      );
  }

  #fits(candidate, chosen) {
    const banned = candidate.channel && valuesOf(candidate.traits, 'olm.deprecated').length > 0;
    const clashes = (other) =>
      other.name[0] === candidate.name[0] || other.apis.some((api) => candidate.apis.includes(api));
    return !banned && !chosen.some(clashes);
  }

  /** The preferred solution, by plain backtracking over the queue of choices. */
  preferred(queue = this.goals.map(({ options }) => options), chosen: any[] = []) {
    const [options, ...rest] = queue;
    if (!options)
      return chosen
        .filter(({ channel }) => channel)
        .map(({ name, channel }) => `${name} ${channel}`)
        .sort();
    if (options.some((option) => chosen.includes(option))) return this.preferred(rest, chosen);
    for (const option of options.filter((candidate) => this.#fits(candidate, chosen))) {
      const solution = this.preferred([...rest, ...this.#needsOf(option)], [...chosen, option]);
      if (solution) return solution;
    }
    return undefined;
  }

  /** Whether any set of bundles at all meets the goals, by trying every one. */
  isSatisfiable(goals = this.goals) {
    const everything = [...this.installed, ...this.entries];
    let sets: any[][] = [[]];
    for (const candidate of everything)
      sets = sets.flatMap((set) => (this.#fits(candidate, set) ? [set, [...set, candidate]] : [set]));
    const needs = new Map(everything.map((candidate) => [candidate, this.#needsOf(candidate)]));
    return sets.some((set) =>
      [...goals.map(({ options }) => options), ...set.flatMap((member) => needs.get(member))].every(
        (options) => options.some((option) => set.includes(option)),
      ),
    );
  }

  /** What is wrong with a namespace that holds these bundles. */
  faultsOf(names) {
    const state = names.map((name) => this.entries.find((entry) => entry.name === name));
    const clashes = state.flatMap((a) =>
      state
        .filter((b) => a !== b && !this.#fits({ ...a, channel: undefined }, [b]))
        .map((b) => `${a.name} and ${b.name}`),
    );
    const unmet = state.flatMap((entry) =>
      this.#needsOf(entry).flatMap((options, index) =>
        options.some(({ name }) => names.includes(name)) ? [] : `need ${index} of ${entry.name}`,
      ),
    );
    return [...clashes, ...unmet];
  }
}

/** Whether some set of the bundles that the facts name makes all of them true. */
export function canAllHold(facts) {
  const names = (releases) => releases.map(({ name, installed }) => (installed ? `installed ${name}` : name));
  const holds = (fact, has) => {
    if (fact.kind === 'subscribed') return names(fact.candidates).some(has);
    if (fact.kind === 'kept') return names([fact.operator]).some(has);
    if (fact.kind === 'requires') return !names(fact.dependents).some(has) || names(fact.providers).some(has);
    return fact.kind === 'unusable'
      ? !names(fact.bundles).some(has)
      : names(fact.rivals).filter(has).length <= 1;
  };
  const limits = facts.filter(({ kind }) => kind === 'exclusive' || kind === 'unusable');
  const mentioned = new Set(
    facts.flatMap((fact) =>
      names(fact.candidates ?? fact.providers ?? (fact.operator ? [fact.operator] : [])),
    ),
  );
  const satisfies = (all) => (set) => all.every((fact) => holds(fact, (name) => set.includes(name)));

  let sets: any[][] = [[]];
  for (const name of mentioned)
    sets = [...sets, ...sets.map((set) => [...set, name]).filter(satisfies(limits))];
  return sets.some(satisfies(facts));
}
