// What a CSV needs from the cluster before its Deployments may start.
import type { RequirementStatus } from '../api/csv-status.ts';
import { type Csv, csvs } from '../api/csv.ts';
import { type DescribedApi, describedApis } from '../catalog/csv-properties.ts';
import type { Api } from '../catalog/model.ts';
import { formatApi } from '../catalog/properties.ts';
import { compareVersions, parseLenientVersion } from '../catalog/version.ts';
import { isUnconverted } from '../check/crd/conversion.ts';
import { versionNames } from '../check/crd/versions.ts';
import { type Crd, crds, servedVersions } from '../meta/builtin.ts';
import { conditionOf } from '../meta/conditions.ts';
import { joinApiVersion, splitApiVersion } from '../meta/resource.ts';
import type { Cluster } from './cluster.ts';
import { isEstablished } from './served-apis.ts';

export function isMet({ status }: RequirementStatus): boolean {
  return status === 'Present';
}

/** Whether all that is lacking is a version that Steward stopped serving when the CRD's conversion ended. */
export function awaitsConversion({ kind, status }: RequirementStatus): boolean {
  return kind === crds.kind && status === 'PresentNotSatisfied';
}

export function describeUnmet(unmet: RequirementStatus[]): string {
  const messages = [...new Set(unmet.map(({ message }) => message))];
  const more = messages.length > 3 ? [`${messages.length - 3} more requirements are unmet.`] : [];
  return [...messages.slice(0, 3), ...more].join(' ');
}

export function apisDefinedBy(crd: Crd): Api[] {
  return servedVersions(crd).map((version) => ({
    group: crd.spec.group,
    version,
    kind: crd.spec.names.kind,
  }));
}

/** `promised` are the APIs that are about to be installed, and so count as present. */
export async function apiRequirements(
  csv: Csv,
  cluster: Cluster,
  promised: Api[] = [],
): Promise<RequirementStatus[]> {
  const isPromised = (api: Api) => promised.some((other) => formatApi(other) === formatApi(api));
  const described = [
    ...describedApis(csv, 'owned').filter(({ crd }) => crd),
    ...describedApis(csv, 'required'),
  ];
  const apis: (Api & Partial<DescribedApi>)[] = [...described, ...(csv.spec.nativeAPIs ?? [])];
  const statuses = apis
    .filter((api) => !isPromised(api))
    .map((api) => (api.crd ? crdRequirement(api.crd, api, cluster) : servedRequirement(api, cluster)));
  return [...versionRequirement(csv, cluster.kubeVersion), ...(await Promise.all(statuses))];
}

function versionRequirement({ metadata, spec }: Csv, kubeVersion: string): RequirementStatus[] {
  const minimum = parseLenientVersion(spec.minKubeVersion ?? '');
  if (!minimum) return [];
  const isRecent = compareVersions(kubeVersion, minimum) >= 0;
  return [
    {
      ...splitApiVersion(csvs.apiVersion),
      kind: csvs.kind,
      name: metadata.name,
      status: isRecent ? 'Present' : 'PresentNotSatisfied',
      message: `${metadata.name} needs Kubernetes ${minimum} or later${isRecent ? '' : `, and this cluster runs ${kubeVersion}`}.`,
    },
  ];
}

async function crdRequirement(name: string, { version }: Api, cluster: Cluster): Promise<RequirementStatus> {
  const crd = await cluster.apis.crd(name);
  const statusOf = (status: string, message: string) => ({
    ...splitApiVersion(crds.apiVersion),
    kind: crds.kind,
    name,
    uuid: crd?.metadata.uid,
    status,
    message: `CRD ${name} ${message}.`,
  });
  if (!crd) return statusOf('NotPresent', 'is absent. Install it, or the operator that provides it');
  if (!servedVersions(crd).includes(version)) {
    return isUnconverted(crd) && versionNames(crd).includes(version)
      ? statusOf(
          'PresentNotSatisfied',
          `does not serve ${version} until an operator converts its objects again`,
        )
      : statusOf('NotPresent', `does not serve ${version}`);
  }
  if (isEstablished(crd)) return statusOf('Present', 'is established');
  if (crd.metadata.deletionTimestamp) return statusOf('PresentNotAvailable', 'is being deleted');
  const names = conditionOf(crd.status?.conditions, 'NamesAccepted');
  return names?.status === 'False'
    ? statusOf('PresentNotAvailable', `is not accepted: ${names.message}`)
    : { ...statusOf('PresentNotAvailable', 'is not established yet'), isEstablishing: true };
}

async function servedRequirement(api: Api, { apis }: Cluster): Promise<RequirementStatus> {
  const { version, kind } = api;
  // Authors write the core group in more ways than one.
  const group = api.group === 'core' ? '' : api.group;
  const apiVersion = joinApiVersion(group, version);
  const isServed = (await apis.resourceFor(apiVersion, kind)) !== undefined;
  if (!isServed) apis.recheck(group);
  return {
    group,
    version,
    kind,
    name: kind,
    status: isServed ? 'Present' : 'NotPresent',
    message: `The cluster ${isServed ? 'serves' : 'does not serve'} ${apiVersion} ${kind}${isServed ? '' : '. Install what provides it'}.`,
  };
}
