// Changes a Subscription so that its operator may upgrade. The manager then upgrades it, one step at a time.
import gtr from 'semver/ranges/gtr.js';
import { failedConditionOf, installPlans } from '../../api/install-plan.ts';
import { RETRY_ANNOTATION } from '../../api/labels.ts';
import { type Subscription, subscriptions } from '../../api/subscription.ts';
import { versionOfCsv } from '../../catalog/csv-properties.ts';
import { isStrictVersion } from '../../catalog/version.ts';
import { conditionOf } from '../../meta/conditions.ts';
import { keyOf, pickKeys, stamped } from '../../meta/object.ts';
import type { Access } from '../access.ts';
import { Declined, type Operation, type Proposal, type UpgradeRequest } from '../model.ts';
import { commandFor, lookUp, moveOf, type Operator } from '../operators.ts';
import { offerOf } from '../packages/package-index.ts';
import { preview } from '../preview.ts';
import { changeable, changedFields, checkRange, manifestOf, operationFor, rewrite } from './editing.ts';

/** The Subscription as the upgrade would leave it. */
export async function upgradeManifest(access: Access, request: UpgradeRequest): Promise<Subscription> {
  return upgraded(access, (await lookUp(access, request)).operator, request);
}

/** Shows only the next upgrade step. */
export async function previewUpgrade(access: Access, request: UpgradeRequest): Promise<Proposal> {
  const subscription = await upgradeManifest(access, request);
  return { subscription, preview: await preview(access, { subscription }) };
}

export async function upgrade(access: Access, request: UpgradeRequest): Promise<Operation> {
  const { client } = access;
  const { operator, snapshot } = await lookUp(access, request);
  const live = changeable(operator);
  const wanted = await upgraded(access, operator, request);
  // The annotation and the spec go in one write, or the manager might act on the new spec without the retry.
  const annotations = request.retry
    ? pickKeys(wanted.metadata.annotations, (key) => key === RETRY_ANNOTATION)
    : undefined;
  const written = await rewrite(access, live, wanted.spec, annotations);

  // The plan's blocker was for the Subscription as it was, and could be mistaken for the answer to this request.
  const plan = moveOf(operator, snapshot)?.plan;
  if (
    plan &&
    failedConditionOf(plan)?.reason === 'CRDUpgradeUnsafe' &&
    'acceptDataLoss' in changedFields(live.spec, wanted.spec)
  )
    await client.delete(installPlans, plan.metadata, { uid: plan.metadata.uid });

  if (!request.retry) return operationFor('Upgrade', operator, written);
  const operation = operationFor('Upgrade', operator, [
    ...written,
    `Subscription ${keyOf(live.metadata)} asks for another try.`,
  ]);
  if (written.length > 0) return operation;
  const { metadata } = await client.patch(subscriptions, live.metadata, {
    metadata: { uid: live.metadata.uid, annotations },
  });
  return { ...operation, unansweredAt: metadata.resourceVersion };
}

async function upgraded(access: Access, operator: Operator, request: UpgradeRequest): Promise<Subscription> {
  const live = changeable(operator);
  const { spec } = live;
  const { version = spec.version, channel = spec.channel, acceptDataLoss = spec.acceptDataLoss } = request;
  checkRequest(operator, request);
  const current = spec.source ? keyOf({ namespace: spec.sourceNamespace, name: spec.source }) : undefined;
  // A channel or a version that the catalog lacks would leave the Subscription unresolvable.
  const offer =
    (request.catalog || request.channel || request.version) &&
    (await offerOf(access, operator.namespace, {
      name: spec.name,
      catalog: request.catalog ?? current,
      channel: channel || undefined,
      version: version || undefined,
    }));
  const manifest = manifestOf(live, {
    ...(offer && request.catalog && { source: offer.catalog.name, sourceNamespace: offer.catalog.namespace }),
    channel,
    version: version || undefined,
    acceptDataLoss,
    rollbackTo: undefined,
  });
  return request.retry
    ? stamped(manifest, { annotations: { [RETRY_ANNOTATION]: new Date().toISOString() } })
    : manifest;
}

function checkRequest(operator: Operator, { version, acceptDataLoss, retry }: UpgradeRequest): void {
  const { name, csv, subscription } = operator;
  checkRange(version);
  if (version && csv && gtr(versionOfCsv(csv), version, { includePrerelease: true })) {
    throw new Declined(
      `${name} is at ${versionOfCsv(csv)}, past ${version}, and an upgrade never goes down. To go back: ${commandFor('rollback', operator)}`,
    );
  }
  if (acceptDataLoss !== undefined && !isStrictVersion(acceptDataLoss))
    throw new Declined(
      `Data loss is accepted for one exact version, such as 2.0.0, and not for "${acceptDataLoss}".`,
    );
  if (retry && conditionOf(subscription?.status?.conditions, 'RolledBack')?.reason !== 'Unhealthy')
    throw new Declined(
      `No version of ${name} was rolled back for its health, so there is none to try again.`,
    );
}
