import { keepPreviousData, type UseQueryResult } from '@tanstack/react-query';
import { useState } from 'react';
import type { Preview } from '../../../api/package-preview.ts';
import type { OperatorStatus } from '../../../client/model.ts';
import { UNCACHED, useAction, useCall } from '../api.ts';
import { versionsIn } from '../catalog/package-facts.tsx';
import { Changes, PlanBlockerNotice } from '../parts/changes.tsx';
import { Confirmation } from '../parts/confirmation.tsx';
import { Select } from '../parts/fields.tsx';
import { ErrorNotice, Loading, Notice } from '../parts/states.tsx';
import { packageOf } from './operator-rows.ts';

export interface DialogProps {
  operator: OperatorStatus;
  onClose: () => void;
}

export function UpgradeDialog({ operator, onClose }: DialogProps) {
  const { namespace, name, catalog, conditions } = operator;
  const [channel, setChannel] = useState<string>();
  const [version, setVersion] = useState('');
  const [retry, setRetry] = useState(false);
  const choice = { namespace, name: packageOf(operator), catalog, channel: channel ?? operator.channel };
  const details = useCall('details', choice, { placeholderData: keepPreviousData }).data;
  const versions = details ? versionsIn(details) : [];
  const installed = versions.indexOf(operator.version ?? '');
  const request = { namespace, name, channel, version, retry };
  const preview = useCall('previewUpgrade', request, UNCACHED);
  const upgrading = useAction('upgrade', onClose);
  return (
    <Confirmation
      title={`Upgrade ${packageOf(operator)} in ${namespace}`}
      verb="Upgrade"
      isReady={
        preview.isSuccess &&
        !preview.data.objection &&
        (preview.data.changes.length > 0 || Boolean(channel) || retry)
      }
      action={upgrading}
      onConfirm={() => upgrading.mutate(request)}
      onClose={onClose}
    >
      <Select
        label="Channel"
        value={choice.channel ?? details?.channel}
        options={details?.channels ?? []}
        onChange={(chosen) => {
          setChannel(chosen);
          setVersion('');
        }}
      />
      <Select
        label="As far as"
        none="The newest"
        value={version}
        options={installed < 0 ? versions : versions.slice(0, installed)}
        hint={
          version
            ? 'It goes there one upgrade step at a time, with no further approval, and stays. The first step is below.'
            : 'It follows the channel from now on, with no limit on its version.'
        }
        onChange={setVersion}
      />
      {conditions.some(({ type, reason }) => type === 'RolledBack' && reason === 'Unhealthy') && (
        <label className="check">
          <input type="checkbox" checked={retry} onChange={({ target }) => setRetry(target.checked)} />
          Try again the version that was rolled back
        </label>
      )}
      <Consequences preview={preview} />
    </Confirmation>
  );
}

export function RollbackDialog({ operator, versions, onClose }: DialogProps & { versions: string[] }) {
  const { namespace, name } = operator;
  const [version, setVersion] = useState(versions[0]);
  const preview = useCall('previewRollback', { namespace, name, version }, UNCACHED);
  const rollingBack = useAction('rollback', onClose);
  return (
    <Confirmation
      title={`Roll back ${packageOf(operator)} in ${namespace}`}
      verb="Roll back"
      isReady={preview.isSuccess}
      action={rollingBack}
      onConfirm={() => rollingBack.mutate({ namespace, name, version })}
      onClose={onClose}
    >
      <Select label="Back to" value={version} options={versions} onChange={setVersion} />
      <p>
        The workloads, permissions and webhooks of {operator.version} give way to those of {version}, and it
        stays there until you upgrade it. Custom resources are kept.
      </p>
      <Consequences preview={preview} move="Rollback" />
    </Confirmation>
  );
}

function Consequences({
  preview: { data, error },
  move,
}: {
  preview: UseQueryResult<Preview>;
  move?: string;
}) {
  if (error) return <ErrorNotice error={error} />;
  if (!data) return <Loading what="the preview" />;
  return (
    <>
      {data.objection && <PlanBlockerNotice title="It would be refused" blocker={data.objection} />}
      {!data.objection && data.changes.length === 0 && (
        <Notice tone="plain">There is no release to move to.</Notice>
      )}
      <Changes changes={data.changes} move={move} />
    </>
  );
}
