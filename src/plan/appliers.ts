import { Applier } from '../apply/applier.ts';
import type { ApplyContext } from '../apply/context.ts';
import { CrdRepairs } from '../apply/crd/repairs.ts';
import { withLiveNames } from '../apply/ownership/live-names.ts';
import { type Prospect, shippedCrd } from '../install/crd/shipped.ts';
import type { HeldChange } from '../lifecycle/holds.ts';
import { render } from '../render/render.ts';
import { ownerOf } from '../state/lineage.ts';
import { checkPolicies } from './policy/check.ts';

/** What a hold would keep Steward from doing to an operator that it has not adopted yet. Nothing is written. */
export async function foresee(work: Prospect, context: ApplyContext): Promise<HeldChange[]> {
  const { cluster } = context;
  const certificates = await context.certificates.forCsv(work.installation.csv, work.installation.bundle);
  const installation = { ...work.installation, certificates };
  const objects = withLiveNames(render(installation).objects, installation, cluster);
  const { allowed } = await checkPolicies({ installation, objects, origin: work.origin }, cluster);
  const owner = ownerOf(installation.csv, work.origin, cluster);
  const applier = new Applier(cluster, {
    owner,
    entries: new Map(),
    hold: 'takeover',
    dryRun: true,
    completeCrd: async ({ metadata }) =>
      new CrdRepairs(context).review(
        await shippedCrd(metadata.name, { ...work, installation }, context),
        owner,
        true,
      ),
  });
  await applier.apply(allowed.filter(({ purpose }) => purpose !== 'condition'));
  return [...applier.held.values()];
}
