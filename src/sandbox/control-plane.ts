import { generateKeyPairSync, randomBytes } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { get } from 'node:https';
import { aggregationFlags } from './aggregation.ts';
import type { Programs } from './programs.ts';
import { onFreePort, untilServing } from './serving.ts';
import type { Program, Workspace } from './workspace.ts';

// Unix sockets in the private folder keep other local users out of etcd. etcd wants them written as host:port,
// and takes them relative to its working folder, which also keeps them under the limit on a socket's path.
const ETCD_CLIENT_SOCKET = 'etcd-client:0';
const ETCD_PEER_URL = 'unix://etcd-peer:0';

// With Services on loopback addresses, the API server can call a webhook that runs on this machine.
const SERVICE_RANGE = '127.96.0.0/16';
const SERVING_CERTIFICATE = 'certs/apiserver.crt';

// A user's ETCD_* or proxy variables would reconfigure the programs.
const ENVIRONMENT = { PATH: process.env.PATH };

export interface ControlPlaneOptions {
  /** Logs every request of the user `steward`, at Metadata level, to `auditLog`. */
  audit?: boolean;
  /** With `false`, webhook configurations are stored but never called. */
  admissionWebhooks?: boolean;
  /** Lets the API server vouch for its users to an aggregated API. */
  aggregation?: boolean;
  /** Where the API server listens. The default is loopback. */
  address?: string;
  /** These come last, and so override the usual ones. */
  apiServerFlags?: string[];
  controllerManagerFlags?: string[];
}

interface ControlPlane {
  server: string;
  /** For the user `admin`. */
  kubeconfig: string;
  /** For the user `steward`, who is also a cluster admin. */
  managerKubeconfig: string;
  auditLog: string;
  programs: Program[];
}

/** Starts etcd, kube-apiserver and kube-controller-manager. They run until the workspace is closed. */
export async function startControlPlane(
  workspace: Workspace,
  programs: Programs,
  { signal, address = '127.0.0.1', ...options }: ControlPlaneOptions & { signal: AbortSignal },
): Promise<ControlPlane> {
  const tokens = writeCredentials(workspace);
  const etcd = await startEtcd(workspace, programs.etcd, signal);

  const flags = [
    ...apiServerFlags(workspace),
    ...optionalFlags(workspace, options),
    ...(options.aggregation ? await aggregationFlags(workspace) : []),
    // With no garbage collector, an object that is deleted with the Orphan policy would wait for ever.
    ...(programs.controllerManager ? [] : ['--enable-garbage-collector=false']),
    ...(options.apiServerFlags ?? []),
  ];
  const { server, apiServer } = await onFreePort(async (port) => {
    const server = `https://${address}:${port}`;
    const args = [
      ...flags,
      `--bind-address=${address}`,
      `--advertise-address=${address}`,
      `--secure-port=${port}`,
    ];
    const apiServer = workspace.start('kube-apiserver', programs.apiServer, args, ENVIRONMENT);
    await untilServing(apiServer, (timeout) => isReady(workspace, server, tokens.admin, timeout), signal);
    return { server, apiServer };
  });

  const kubeconfig = writeKubeconfig(workspace, server, 'admin', tokens.admin);
  const managerKubeconfig = writeKubeconfig(workspace, server, 'steward', tokens.steward);
  const running = [etcd, apiServer];
  if (programs.controllerManager) {
    running.push(startControllerManager(workspace, programs.controllerManager, kubeconfig, options));
  }
  return { server, kubeconfig, managerKubeconfig, auditLog: workspace.path('audit.log'), programs: running };
}

async function startEtcd(workspace: Workspace, file: string, signal: AbortSignal): Promise<Program> {
  const flags = [
    '--data-dir=etcd',
    `--listen-client-urls=unix://${ETCD_CLIENT_SOCKET}`,
    `--advertise-client-urls=unix://${ETCD_CLIENT_SOCKET}`,
    `--listen-peer-urls=${ETCD_PEER_URL}`,
    `--initial-advertise-peer-urls=${ETCD_PEER_URL}`,
    `--initial-cluster=default=${ETCD_PEER_URL}`,
  ];
  // As a variable, because versions that lack this option ignore the variable but refuse the flag.
  const etcd = workspace.start('etcd', file, flags, { ...ENVIRONMENT, ETCD_UNSAFE_NO_FSYNC: 'true' });
  await untilServing(etcd, async () => existsSync(workspace.path(ETCD_CLIENT_SOCKET)), signal);
  return etcd;
}

function apiServerFlags(workspace: Workspace): string[] {
  return [
    `--etcd-servers=unix://${ETCD_CLIENT_SOCKET}`,
    `--cert-dir=${workspace.path('certs')}`,
    '--endpoint-reconciler-type=none',
    `--service-cluster-ip-range=${SERVICE_RANGE}`,
    '--authorization-mode=RBAC',
    '--allow-privileged=true',
    '--token-auth-file=tokens.csv',
    '--service-account-key-file=service-account.key',
    '--service-account-signing-key-file=service-account.key',
    '--service-account-issuer=https://kubernetes.default.svc',
  ];
}

function optionalFlags(
  workspace: Workspace,
  { audit = false, admissionWebhooks = true }: ControlPlaneOptions,
): string[] {
  const flags = [];
  if (!admissionWebhooks) {
    flags.push('--disable-admission-plugins=MutatingAdmissionWebhook,ValidatingAdmissionWebhook');
  }
  if (audit) {
    const policy = {
      apiVersion: 'audit.k8s.io/v1',
      kind: 'Policy',
      omitStages: ['RequestReceived'],
      rules: [{ level: 'Metadata', users: ['steward'] }, { level: 'None' }],
    };
    writeFileSync(workspace.path('audit-policy.json'), JSON.stringify(policy));
    flags.push(
      '--audit-policy-file=audit-policy.json',
      '--audit-log-path=audit.log',
      '--audit-log-mode=blocking',
      '--audit-log-maxsize=4000',
    );
  }
  return flags;
}

function startControllerManager(
  workspace: Workspace,
  file: string,
  kubeconfig: string,
  { controllerManagerFlags = [] }: ControlPlaneOptions,
): Program {
  const flags = [
    `--kubeconfig=${kubeconfig}`,
    '--controllers=garbagecollector,namespace,serviceaccount,clusterrole-aggregation',
    '--leader-elect=false',
    '--secure-port=0',
    '--kube-api-qps=500',
    '--kube-api-burst=500',
    ...controllerManagerFlags,
  ];
  return workspace.start('kube-controller-manager', file, flags, ENVIRONMENT);
}

function writeCredentials(workspace: Workspace): { admin: string; steward: string } {
  const tokens = { admin: randomBytes(24).toString('hex'), steward: randomBytes(24).toString('hex') };
  const users = Object.entries(tokens).map(([user, token]) => `${token},${user},${user},system:masters\n`);
  writeFileSync(workspace.path('tokens.csv'), users.join(''), { mode: 0o600 });

  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const pem = privateKey.export({ type: 'sec1', format: 'pem' });
  writeFileSync(workspace.path('service-account.key'), pem, { mode: 0o600 });
  return tokens;
}

function writeKubeconfig(workspace: Workspace, server: string, user: string, token: string): string {
  const ca = readFileSync(workspace.path(SERVING_CERTIFICATE), 'base64');
  const kubeconfig = {
    apiVersion: 'v1',
    kind: 'Config',
    'current-context': 'sandbox',
    clusters: [{ name: 'sandbox', cluster: { server, 'certificate-authority-data': ca } }],
    users: [{ name: user, user: { token } }],
    contexts: [{ name: 'sandbox', context: { cluster: 'sandbox', user } }],
  };
  const path = workspace.path(`${user}.kubeconfig`);
  writeFileSync(path, JSON.stringify(kubeconfig, null, 2), { mode: 0o600 });
  return path;
}

/** Trusts only the certificate that our own server wrote, so another process on the port is never taken for it. */
function isReady(workspace: Workspace, server: string, token: string, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve, reject) => {
    const ca = readFileSync(workspace.path(SERVING_CERTIFICATE));
    const headers = { authorization: `Bearer ${token}` };
    get(`${server}/readyz`, { ca, headers, signal, agent: false }, (response) => {
      response.resume();
      resolve(response.statusCode === 200);
    }).on('error', reject);
  });
}
