// The form keeps its choices in the address, so a request for the platform team can be sent as a link.
import type { UseQueryResult } from '@tanstack/react-query';
import { useState } from 'react';
import type { PackageDetails } from '../../../browse/model.ts';
import type { InstallRequest } from '../../../client/model.ts';
import type { InstallProposal } from '../../protocol.ts';
import { useAddress } from '../address.ts';
import { versionsIn } from '../catalog/package-facts.tsx';
import { useCluster } from '../live.ts';
import { Choices, Select } from '../parts/fields.tsx';

const APPROVALS = [
  { value: 'Automatic', title: 'Automatic', hint: 'Upgrades follow the channel by themselves.' },
  {
    value: 'Manual',
    title: 'Manual',
    hint: 'Each move waits for approval, unless it is to a version that you chose to stay at.',
  },
] as const;

const EVERYWHERE = '*';

export function requestIn(
  { get, all }: ReturnType<typeof useAddress>,
  name: string,
  namespace: string,
): InstallRequest {
  const scope = all('scope');
  return {
    namespace,
    package: name,
    catalog: get('catalog'),
    channel: get('channel'),
    [get('stay') ? 'version' : 'startingVersion']: get('version'),
    approval: APPROVALS.find(({ value }) => value === get('approval'))?.value,
    targets: scope.length > 0 ? scope.map((target) => (target === EVERYWHERE ? '' : target)) : undefined,
  };
}

function useForm() {
  const { get, set } = useAddress();
  return { get, set: (query: Parameters<typeof set>[0]) => set(query, { replace: true }) };
}

export function ReleaseFields({ details, approval }: { details: PackageDetails; approval?: string }) {
  const { get, set } = useForm();
  return (
    <>
      <div className="pair">
        <Select
          label="Channel"
          value={get('channel') ?? details.channel}
          options={details.channels}
          onChange={(channel) => set({ channel, version: undefined })}
        />
        <Select
          label="Version"
          none="The newest"
          value={get('version')}
          options={versionsIn(details)}
          onChange={(version) => set({ channel: details.channel, version })}
        />
      </div>
      {get('version') && (
        <label className="check">
          <input
            type="checkbox"
            checked={Boolean(get('stay'))}
            onChange={({ target }) => set({ stay: target.checked ? 'true' : undefined })}
          />
          Stay at this version
        </label>
      )}
      <Choices
        label="Approval"
        value={get('approval') ?? approval ?? 'Automatic'}
        options={[...APPROVALS]}
        onChange={(chosen) => set({ approval: chosen })}
      />
    </>
  );
}

interface ScopeFieldProps {
  details: PackageDetails;
  request: InstallRequest;
  proposal: UseQueryResult<InstallProposal>;
}

/** The scope can be chosen only in a namespace that has no OperatorGroup. */
export function ScopeField({ details: { installModes }, request, proposal }: ScopeFieldProps) {
  const { set } = useForm();
  const { namespace } = request;
  const others = useCluster().fleet.namespaces.filter((other) => other !== namespace);
  // The field stays as it was while the next preview is on its way.
  const [group, setGroup] = useState(proposal.data?.group);
  if (proposal.data && proposal.data.group !== group) setGroup(proposal.data.group);
  if (!group && !request.targets && !proposal.error) return null;

  const targets = request.targets ?? (group ? (group.spec?.targetNamespaces ?? ['']) : [namespace]);
  const [first] = targets;
  const kinds = [
    { value: 'OwnNamespace', title: `Only ${namespace}`, scope: namespace },
    { value: 'AllNamespaces', title: 'All namespaces', scope: EVERYWHERE },
    { value: 'SingleNamespace', title: 'Another namespace', scope: others[0] },
  ] as const;
  const kind = first === '' ? 'AllNamespaces' : first === namespace ? 'OwnNamespace' : 'SingleNamespace';
  return (
    <>
      <Choices
        label="It watches"
        value={kind}
        options={kinds.filter(({ value, scope }) => scope && (installModes?.includes(value) ?? true))}
        onChange={(chosen) => set({ scope: kinds.find(({ value }) => value === chosen)?.scope })}
      />
      {kind === 'SingleNamespace' && (
        <Select
          label="Namespace to watch"
          value={first}
          options={others}
          onChange={(scope) => set({ scope })}
        />
      )}
      {group && (
        <small>
          {namespace} has no OperatorGroup, so one is made. Later operators there share its scope.
        </small>
      )}
    </>
  );
}
