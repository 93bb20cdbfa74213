// What a catalog may present to registries: its own Secrets, and in the global namespace the manager's too.
import type { CatalogSource } from '../../api/catalog-source.ts';
import { secrets } from '../../meta/builtin.ts';
import { keyOf, type ObjectName } from '../../meta/object.ts';
import { parseDockerConfig } from '../../sources/oci/docker-config.ts';
import type { Credentials } from '../../sources/oci/registries.ts';
import { parseCaCertificates, readGivenFile } from '../../sources/oci/text.ts';
import { messageOf } from '../../text/prose.ts';
import type { CatalogContext } from './catalogs.ts';

export type PullSecret = ObjectName | { file: string };

/** A Secret that is missing or faulty may not be needed. As for a pod, it matters only if the pull is denied. */
type Finding = Partial<Omit<Credentials, 'advice'>> & { fault?: string };

const CONFIG_KEYS = ['.dockerconfigjson', '.dockercfg', 'config.json'];

export async function credentialsOf(
  { metadata: { namespace }, spec }: CatalogSource,
  managerWide: readonly PullSecret[],
  context: CatalogContext,
): Promise<Credentials> {
  const isGlobal = namespace === context.catalogs.globalNamespace;
  const own = [...new Set(spec.secrets)].filter(Boolean).map((name) => ({ namespace, name }));
  const findings: Finding[] = [];
  for (const secret of [...own, ...(isGlobal ? managerWide : [])])
    findings.push(await read(secret, context).catch((error: unknown) => ({ fault: messageOf(error) })));

  const fix = `Name a pull Secret for it in spec.secrets${isGlobal ? ", or in the manager's --pull-secret" : ''}.`;
  return {
    registryCredentials: findings.flatMap(({ registryCredentials }) => registryCredentials ?? []),
    caCertificates: findings.flatMap(({ caCertificates }) => caCertificates ?? []),
    advice: findings.flatMap(({ fault }) => fault ?? []).join(' ') || fix,
  };
}

async function read(source: PullSecret, { cluster }: CatalogContext): Promise<Finding> {
  if ('file' in source) {
    const bytes = await readGivenFile(source.file, '--pull-secret');
    return {
      registryCredentials: parseDockerConfig(bytes, `--pull-secret ${source.file}`).registryCredentials,
    };
  }
  const origin = `Secret ${keyOf(source)}`;
  const secret = await cluster.client.get(secrets, source);
  if (!secret) return { fault: `${origin} does not exist. Create it.` };

  const data = secret.data ?? {};
  const [config, ca] = [CONFIG_KEYS.map((key) => data[key]).find(Boolean), data['ca.crt']];
  if (!config && !ca)
    return {
      fault: `${origin} has no .dockerconfigjson. Make it with "kubectl create secret docker-registry".`,
    };
  return {
    registryCredentials: config
      ? parseDockerConfig(Buffer.from(config, 'base64'), origin).registryCredentials
      : [],
    caCertificates: ca ? parseCaCertificates(Buffer.from(ca, 'base64'), `ca.crt of ${origin}`) : [],
  };
}
