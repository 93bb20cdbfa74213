// What the teams do, round by round. The moves of one round end the same way in whichever order they are taken up.
import { BROKEN, FIRST_WITH_V2, FIRST_WITHOUT_V1, PACKAGES, TRAP } from './packages.ts';

export const TEAMS = ['ants', 'bees', 'moths'];

/** A team installs in the namespace of its name, and has one more. */
export const annexOf = (team) => `${team}-annex`;

export function* randomStory(dice) {
  /** By package, what each team has asked for. */
  const wishes = Object.fromEntries(Object.keys(PACKAGES).map((pkg) => [pkg, new Map()]));
  const furthest = Object.fromEntries(Object.keys(PACKAGES).map((pkg) => [pkg, 0]));

  /** Teams that share a CRD make the same kind of move on it. */
  function movesOn(pkg) {
    const wished = wishes[pkg];
    const [users, others] = [true, false].map((uses) =>
      TEAMS.filter((team) => wished.has(team) === uses && dice.chance(0.7)),
    );
    const move = dice.weighted({ subscribe: wished.size > 0 ? 2 : 30, upgrade: 6, configure: 1, remove: 2 });
    if (move === 'subscribe') {
      const release = dice.oneOf(furthest[pkg] > BROKEN ? [FIRST_WITH_V2, FIRST_WITHOUT_V1] : [1, 1, 2]);
      furthest[pkg] = Math.max(furthest[pkg], release);
      return others.map((team) => {
        wished.set(team, { move, team, pkg, release, removal: dice.oneOf(['Uninstall', 'Purge', 'Orphan']) });
        return wished.get(team);
      });
    }
    return users.map((team) => {
      const wish = { ...wished.get(team), move };
      if (move === 'upgrade') wish.release = Math.min(TRAP, wish.release + dice.between(1, 2));
      if (move === 'configure') wish.setting = `${dice.between(1, 99)}`;
      furthest[pkg] = Math.max(furthest[pkg], wish.release);
      if (move === 'remove') wished.delete(team);
      else wished.set(team, wish);
      return wish;
    });
  }

  const rescope = (team, others = dice.chance(0.5) ? [annexOf(team)] : []) => ({
    move: 'rescope',
    team,
    targets: [team, ...others],
  });
  for (;;) {
    yield Object.keys(PACKAGES).flatMap(movesOn);
    if (dice.chance(0.3)) yield TEAMS.map((team) => rescope(team));
    if (dice.chance(0.1)) {
      const [intruder, victim] = [TEAMS[0], dice.oneOf(TEAMS.slice(1))];
      yield [rescope(intruder, [annexOf(victim)])];
      yield [rescope(intruder)];
    }
    if (dice.chance(0.08)) {
      yield [{ move: 'start over' }];
      for (const pkg of Object.keys(PACKAGES)) [wishes[pkg], furthest[pkg]] = [new Map(), 0];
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
