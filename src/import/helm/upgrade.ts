// Charts can tell an upgrade from an install, and render other objects for it.
import { sameJson, shortened } from '../../meta/hash.ts';
import { type Manifest, stamped } from '../../meta/object.ts';
import { identityOf } from '../../meta/resource.ts';
import { isJob } from '../../meta/workloads.ts';
import { nameOf, type Session, timed, withName } from '../packaging.ts';
import { HOOK, hooksOf } from './hooks.ts';

/** One list for both occasions, in which what belongs to only one of them says so. */
export function withUpgradeVariants(
  installed: Manifest[],
  upgraded: Manifest[],
  note: Session['note'],
): Manifest[] {
  const twinIn = (objects: Manifest[], object: Manifest) =>
    objects.find((other) => identityOf(other) === identityOf(object));
  const added = upgraded
    .filter((object) => !twinIn(installed, object))
    .flatMap((object) => only('upgrade', object));
  const common = installed.flatMap((object) => {
    const twin = twinIn(upgraded, object);
    if (twin && sameJson(twin, object)) return [object];
    if (isJob(object)) {
      const variant = twin && withName(twin, shortened(`${twin.metadata.name}-upgrade`));
      return [...only('install', object), ...(variant ? only('upgrade', variant) : [])];
    }
    if (!twin && hooksOf(object).length > 0) return only('install', object);
    note(
      `The chart ${twin ? 'renders' : 'leaves out'} ${nameOf(object)} ${twin ? 'differently ' : ''}in an upgrade. The bundle always has it as in an install.`,
    );
    return [object];
  });
  return [...common, ...added];
}

function only(occasion: 'install' | 'upgrade', object: Manifest): Manifest[] {
  const hooks = hooksOf(object);
  if (hooks.length === 0) return [timed(object, { steps: { [occasion]: 0 } })];
  const fitting = hooks.filter((hook) => hook.endsWith('-install') === (occasion === 'install'));
  return fitting.length > 0 ? [stamped(object, { annotations: { [HOOK]: fitting.join() } })] : [];
}
