// What the teams do, round by round. The moves of one round end the same way in whichever order they are taken up.
import { BROKEN, FIRST_WITH_V2, FIRST_WITHOUT_V1, PACKAGES, TRAP } from './packages.ts';

export const TEAMS = ['ants', 'bees', 'moths'];

/** A team installs in the namespace of its name, and has one more. */
export const annexOf = (team) => `${team}-annex`;

export function* randomStory(random) {
  /** By package, what each team has asked for. */
  const requests = Object.fromEntries(Object.keys(PACKAGES).map((pkg) => [pkg, new Map()]));
  const furthest = Object.fromEntries(Object.keys(PACKAGES).map((pkg) => [pkg, 0]));

  /** Teams that share a CRD make the same kind of move on it. */
  function movesOn(pkg) {
    const requested = requests[pkg];
    const [users, others] = [true, false].map((uses) =>
      TEAMS.filter((team) => requested.has(team) === uses && random.chance(0.7)),
    );
    const move = random.weighted({
      subscribe: requested.size > 0 ? 2 : 30,
      upgrade: 6,
      configure: 1,
      remove: 2,
    });
    if (move === 'subscribe') {
      const release = random.oneOf(furthest[pkg] > BROKEN ? [FIRST_WITH_V2, FIRST_WITHOUT_V1] : [1, 1, 2]);
      furthest[pkg] = Math.max(furthest[pkg], release);
      return others.map((team) => {
        requested.set(team, {
          move,
          team,
          pkg,
          release,
          removal: random.oneOf(['Uninstall', 'Purge', 'Orphan']),
        });
        return requested.get(team);
      });
    }
    return users.map((team) => {
      const request = { ...requested.get(team), move };
      if (move === 'upgrade') request.release = Math.min(TRAP, request.release + random.between(1, 2));
      if (move === 'configure') request.setting = `${random.between(1, 99)}`;
      furthest[pkg] = Math.max(furthest[pkg], request.release);
      if (move === 'remove') requested.delete(team);
      else requested.set(team, request);
      return request;
    });
  }

  const rescope = (team, others = random.chance(0.5) ? [annexOf(team)] : []) => ({
    move: 'rescope',
    team,
    targets: [team, ...others],
  });
  for (;;) {
    yield Object.keys(PACKAGES).flatMap(movesOn);
    if (random.chance(0.3)) yield TEAMS.map((team) => rescope(team));
    if (random.chance(0.1)) {
      const [intruder, victim] = [TEAMS[0], random.oneOf(TEAMS.slice(1))];
      yield [rescope(intruder, [annexOf(victim)])];
      yield [rescope(intruder)];
    }
    if (random.chance(0.08)) {
      yield [{ move: 'start over' }];
      for (const pkg of Object.keys(PACKAGES)) [requests[pkg], furthest[pkg]] = [new Map(), 0];
    }
  }
}

/** An install, an upgrade, a rollback, a migration and a removal, by each of these teams at once. */
export function lifeOf(pkg, teams) {
  const round = (move, release) => teams.map((team) => ({ move, team, pkg, release, removal: 'Uninstall' }));
  return [
    round('subscribe', FIRST_WITH_V2 - 1),
    round('upgrade', FIRST_WITH_V2),
    round('upgrade', BROKEN),
    round('upgrade', FIRST_WITHOUT_V1),
    round('remove', FIRST_WITHOUT_V1),
  ];
}

export function describeMove({ move, team, pkg, release, removal, targets }) {
  const detail = { subscribe: release, upgrade: release, remove: removal, rescope: targets?.join('+') }[move];
  return [team, move, pkg, detail].filter(Boolean).join(' ');
}
