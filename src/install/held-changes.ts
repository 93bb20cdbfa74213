import { render } from '../render/render.ts';
import { Applier } from './applier.ts';
import { CrdRepairs } from './crd/repairs.ts';
import { type Prospect, shippedCrd } from './crd/shipped.ts';
import type { HeldChange } from './holds.ts';
import type { Installer } from './installer.ts';
import { claimantOf } from './lineage.ts';
import { withLiveNames } from './live-names.ts';
import { vet } from './policy/vetting.ts';

/** What a hold would keep Steward from doing to an operator that it has not adopted yet. Nothing is written. */
export async function foresee(work: Prospect, installer: Installer): Promise<HeldChange[]> {
  const { cluster } = installer;
  const certificates = await installer.certificates.forCsv(work.installation.csv, work.installation.bundle);
  const installation = { ...work.installation, certificates };
  const objects = withLiveNames(render(installation).objects, installation, cluster);
  const { allowed } = await vet({ installation, objects, origin: work.origin }, cluster);
  const claimant = claimantOf(installation.csv, work.origin, cluster);
  const applier = new Applier(cluster, {
    claimant,
    entries: new Map(),
    hold: 'takeover',
    dryRun: true,
    completeCrd: async ({ metadata }) =>
      new CrdRepairs(installer).review(
        await shippedCrd(metadata.name, { ...work, installation }, installer),
        claimant,
        true,
      ),
  });
  await applier.apply(allowed.filter(({ purpose }) => purpose !== 'condition'));
  return [...applier.held.values()];
}
