import { readFile } from 'node:fs/promises';
import type { Agent } from 'node:http';
import type { RequestOptions } from 'node:https';
import { KubeConfig } from '@kubernetes/client-node/dist/config.js';
import { messageOf } from '../text/prose.ts';
import type { Cluster, User } from './kubeconfig.ts';
// The package's index would load every generated client.

export interface Credentials {
  /** Has the TLS material, and goes through the cluster's proxy if it has one. */
  agent: Agent;
  /** Differs when the TLS material does, and open connections must be given up. */
  certificates: string;
  authorization?: string;
}

/** Reads files anew on each call. An exec plugin's answer is reused until it expires or is `refused`. */
export type CredentialSource = (options?: { refused?: boolean }) => Promise<Credentials>;

export function credentialSource(cluster: Cluster & { server: string }, user: User): CredentialSource {
  let config = toKubeConfig(cluster, user);
  return async ({ refused } = {}) => {
    if (refused) config = toKubeConfig(cluster, user);
    try {
      const options: RequestOptions & { headers: { Authorization?: string } } = { headers: {} };
      await config.applyToHTTPSOptions(options);
      const token = user.tokenFile ? (await readFile(user.tokenFile, 'utf8')).trim() : user.token;
      const basic = options.auth ? `Basic ${Buffer.from(options.auth).toString('base64')}` : undefined;
      return {
        agent: options.agent as Agent,
        certificates: ([options.ca, options.cert] as (Buffer | string | undefined)[]).join(),
        authorization: token ? `Bearer ${token}` : (options.headers.Authorization ?? basic),
      };
    } catch (error) {
      const fix = user.exec
        ? (user.exec.installHint ?? `Check that ${user.exec.command} runs, and that you are logged in.`)
        : 'Check the files that the kubeconfig names.';
      throw new Error(`cannot load credentials for ${cluster.server} (${messageOf(error).trim()}). ${fix}`, {
        cause: error,
      });
    }
  };
}

function toKubeConfig(cluster: Cluster & { server: string }, user: User): KubeConfig {
  const config = new KubeConfig();
  config.loadFromClusterAndUser(
    {
      name: 'cluster',
      server: cluster.server,
      caFile: cluster['certificate-authority'],
      caData: cluster['certificate-authority-data'],
      // The library allows plain HTTP, as `kubectl proxy` serves it, only with this flag.
      skipTLSVerify: cluster['insecure-skip-tls-verify'] === true || cluster.server.startsWith('http:'),
      tlsServerName: cluster['tls-server-name'],
      proxyUrl: cluster['proxy-url'],
    },
    {
      name: 'user',
      certFile: user['client-certificate'],
      certData: user['client-certificate-data'],
      keyFile: user['client-key'],
      keyData: user['client-key-data'],
      username: user.username,
      password: user.password,
      authProvider: user['auth-provider'],
      exec: user.exec && { ...user.exec, env: [...(user.exec.env ?? []), execInfo(cluster, user.exec)] },
    },
  );
  return config;
}

/** Plugins read this variable to learn which version to answer in. The library does not set it. */
function execInfo(cluster: Cluster, { apiVersion, provideClusterInfo }: NonNullable<User['exec']>) {
  const spec = { interactive: false, cluster: provideClusterInfo ? cluster : undefined };
  return {
    name: 'KUBERNETES_EXEC_INFO',
    value: JSON.stringify({ apiVersion, kind: 'ExecCredential', spec }),
  };
}
