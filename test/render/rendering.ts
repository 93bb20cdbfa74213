// Renders the test operators of ../support/bundles.ts, as an install would.
import { readBundle } from '../../src/render/bundle.ts';
import { renderCsv } from '../../src/render/csv.ts';
import { render } from '../../src/render/render.ts';

export function scopeFor(targets = ['home'], more = {}) {
  const selector = targets[0] === '' ? undefined : { matchLabels: { 'olm.operatorgroup.uid/1234': '' } };
  return {
    namespace: 'home',
    group: 'group',
    targets,
    liveTargets: targets.filter(Boolean),
    selector,
    ...more,
  };
}

/** Through JSON, as manifests arrive, so that `undefined` is absent. */
export function read({ csv, crds, objects }) {
  return readBundle(JSON.parse(JSON.stringify([csv, ...crds, ...objects])));
}

export function rendering(release, { scope = scopeFor(), certificates, edit, ...overrides }: any = {}) {
  const bundle = read(release);
  const properties = [{ type: 'olm.package', value: { packageName: release.pkg, version: release.version } }];
  const csv = structuredClone(renderCsv(bundle, { package: release.pkg, properties } as any, scope));
  edit?.(csv);
  const { objects: rendered, warnings } = render({
    csv,
    package: release.pkg,
    bundle,
    scope,
    overrides,
    certificates,
  });
  const objects: any[] = JSON.parse(JSON.stringify([csv, ...rendered.map(({ object }) => object)]));
  const all = (kind) => objects.filter((object) => object.kind === kind);
  const get = (kind, name?) => all(kind).find(({ metadata }) => metadata.name === (name ?? metadata.name));
  const pod = get('Deployment')?.spec.template.spec;
  return { objects, warnings, all, get, pod, container: pod?.containers[0] };
}

export function webhook(type, deploymentName, more = {}) {
  return {
    type: type === 'Conversion' ? 'ConversionWebhook' : `${type}AdmissionWebhook`,
    generateName: `${type.toLowerCase()}.example.com`,
    deploymentName,
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    ...more,
  };
}

export function object(apiVersion, kind, name, body = {}) {
  return { apiVersion, kind, ...body, metadata: { name, ...body['metadata'] } };
}

/** The reason and message of the Rejection that the work ends in, or nothing if it passes. */
export function rejectionOf(work) {
  try {
    work();
    return undefined;
  } catch (error: any) {
    if (!error.reason) throw error;
    return `${error.reason}: ${error.message}`;
  }
}
