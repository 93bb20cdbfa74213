import 'reflect-metadata';
import { KeyObject } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { connect } from 'node:net';
import { tmpdir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { pipeline } from 'node:stream';
import { SubjectAlternativeNameExtension, X509CertificateGenerator } from '@peculiar/x509';
import { afterEach, beforeEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import { stringify } from 'yaml';
import { KubeClient } from '../../src/kube/client.ts';
import { loadConnection } from '../../src/kube/config.ts';

let home;
beforeEach(() => {
  home = mkdtempSync(join(tmpdir(), 'steward-config-'));
  vi.stubEnv('HOME', home);
  for (const name of ['KUBECONFIG', 'KUBERNETES_SERVICE_HOST', 'KUBERNETES_SERVICE_PORT'])
    vi.stubEnv(name, undefined);
});
afterEach(() => {
  vi.unstubAllEnvs();
  vi.restoreAllMocks();
  rmSync(home, { recursive: true });
});

function save(name, content) {
  const file = join(home, name);
  mkdirSync(dirname(file), { recursive: true });
  writeFileSync(file, content);
  return file;
}

const configOf = (cluster, user = {}, rest = {}) =>
  stringify({
    'current-context': 'main',
    contexts: [{ name: 'main', context: { cluster: 'c', user: 'u' } }],
    clusters: [{ name: 'c', cluster }],
    users: [{ name: 'u', user }],
    ...rest,
  });

describe('finding the cluster', () => {
  const serverOf = async (options) => (await loadConnection(options)).server;
  const at = (port) => ({ server: `https://127.0.0.1:${port}` });

  test('the flag beats KUBECONFIG, which beats the home folder, which beats the pod', async () => {
    const serviceAccountDir = dirname(save('pod/token', 't'));
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '::1');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', '4');
    expect(await serverOf({ serviceAccountDir })).toBe('https://[::1]:4');
    save('.kube/config', configOf(at(3)));
    expect(await serverOf({ serviceAccountDir })).toBe(at(3).server);
    vi.stubEnv('KUBECONFIG', save('env', configOf(at(2))));
    expect(await serverOf()).toBe(at(2).server);
    expect(await serverOf({ kubeconfig: save('flag', configOf(at(1))) })).toBe(at(1).server);
  });

  test('in a list of files, the first to define a name wins', async () => {
    const first = save(
      'first',
      stringify({ clusters: [{ name: 'c', cluster: at(1) }], users: null, contexts: null }),
    );
    vi.stubEnv(
      'KUBECONFIG',
      ['', join(home, 'absent'), save('empty', ''), first, save('second', configOf(at(2)))].join(delimiter),
    );
    expect(await serverOf()).toBe(at(1).server);
  });

  test.each(['utf8', 'utf16le'])('reads a file saved on Windows as %s', async (encoding) => {
    const text = `\ufeff${configOf(at(1)).replaceAll('\n', '\r\n')}`;
    expect(await serverOf({ kubeconfig: save('config', Buffer.from(text, encoding)) })).toBe(at(1).server);
  });

  test('refuses UTF-16 without a byte-order mark', async () => {
    const kubeconfig = save('config', Buffer.from(configOf(at(1)), 'utf16le'));
    await expect(serverOf({ kubeconfig })).rejects.toThrow('UTF-16 without a byte-order mark');
  });

  test('with nothing to go on, says where it looked', async () => {
    await expect(loadConnection()).rejects.toThrow(
      `there is no kubeconfig at ${home}/.kube/config, and this is not a pod in a cluster. Pass --kubeconfig FILE, or set KUBECONFIG.`,
    );
    await expect(loadConnection({ kubeconfig: home })).rejects.toThrow(`cannot read the kubeconfig ${home}`);
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
    await expect(loadConnection({ serviceAccountDir: home })).rejects.toThrow('automountServiceAccountToken');
    await expect(loadConnection({ kubeconfig: join(home, 'typo') })).rejects.toThrow(
      `no kubeconfig at ${home}/typo.`,
    );
  });

  test.each([
    ['', 'is empty or has no context'],
    ['just text', 'is not a kubeconfig: at the top level'],
    ['clusters: 3', 'is not a kubeconfig: at clusters'],
    ['token: hunter2\n  b: [', /^(?!.*hunter2).*is not valid YAML.* at line 2/s],
    [
      configOf(at(1), {}, { 'current-context': '' }),
      'no current context. Run "kubectl config use-context" with main.',
    ],
    [configOf(at(1), {}, { 'current-context': 'mian' }), 'no context named "mian". Did you mean "main"?'],
    [configOf(at(1), {}, { users: [] }), 'no user named "u". Add it.'],
    [configOf({}), 'gives the server as "". Write it as https://HOST:PORT.'],
    [configOf(at(1), { 'as-groups': ['viewers'] }), 'impersonates without naming a user'],
  ])('explains a bad file (%#)', async (text, message) => {
    await expect(loadConnection({ kubeconfig: save('config', text) })).rejects.toThrow(message);
  });
});

describe('credentials', () => {
  async function certificate(name, altName = { type: 'ip', value: '127.0.0.1' }) {
    const keys = await crypto.subtle.generateKey({ name: 'ECDSA', namedCurve: 'P-256' }, true, [
      'sign',
      'verify',
    ]);
    const extensions = [new SubjectAlternativeNameExtension([altName])];
    const signingAlgorithm = { name: 'ECDSA', hash: 'SHA-256' };
    const cert = await X509CertificateGenerator.createSelfSigned(
      { name: `CN=${name}`, keys, signingAlgorithm, extensions },
      crypto,
    );
    return {
      cert: cert.toString('pem'),
      key: KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }),
    };
  }

  async function listen(server) {
    await once(server.listen(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void server.close().closeAllConnections());
    return server.address().port;
  }

  /** Answers with what it was sent. It refuses the token "revoked". */
  function echo({ url, headersDistinct: headers, socket }, response) {
    const peer = socket.getPeerCertificate?.().subject?.CN;
    response.statusCode = headers.authorization?.[0] === 'Bearer revoked' ? 401 : 200;
    response.end(JSON.stringify({ url, headers, peer, port: socket.remotePort }));
  }

  async function serve(altName) {
    const identity = await certificate('server', altName);
    const port = await listen(
      https.createServer({ ...identity, requestCert: true, rejectUnauthorized: false }, echo),
    );
    save('ca.crt', identity.cert);
    return { port, cluster: { server: `https://127.0.0.1:${port}`, 'certificate-authority': 'ca.crt' } };
  }

  async function dial(options) {
    const client = await KubeClient.connect(await loadConnection(options), { fieldManager: 'test' });
    onTestFinished(() => client.close());
    return () => client.getPath('/echo');
  }
  const dialWith = (cluster, user) => dial({ kubeconfig: save('config', configOf(cluster, user)) });
  const skipAMinute = () => vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 61_000);

  test("a pod's token is read again each minute, over the same connection", async () => {
    const { port } = await serve();
    vi.stubEnv('KUBERNETES_SERVICE_HOST', '127.0.0.1');
    vi.stubEnv('KUBERNETES_SERVICE_PORT', String(port));
    save('token', 'old\n');
    const ask = await dial({ serviceAccountDir: home });
    const before = await ask();
    save('token', 'new\n');
    skipAMinute();
    expect(before.headers.authorization).toEqual(['Bearer old']);
    expect(await ask()).toMatchObject({ port: before.port, headers: { authorization: ['Bearer new'] } });
  });

  test('a tokenFile is read again as soon as it is refused', async () => {
    save('token', 'revoked');
    const ask = await dialWith((await serve()).cluster, { tokenFile: 'token' });
    await expect(ask()).rejects.toMatchObject({ status: 401 });
    save('token', 'fresh');
    expect((await ask()).headers.authorization).toEqual(['Bearer fresh']);
  });

  test('a renewed client certificate takes the place of the old', async () => {
    const issue = async (name) =>
      Object.entries(await certificate(name)).forEach(([file, pem]) => save(file, pem));
    await issue('old');
    const ask = await dialWith((await serve()).cluster, {
      'client-certificate': 'cert',
      'client-key': 'key',
    });
    expect((await ask()).peer).toBe('old');
    await issue('new');
    skipAMinute();
    expect((await ask()).peer).toBe('new');
  });

  test('an exec plugin runs once for many requests, and is told its API version', async () => {
    const plugin = `fs.appendFileSync(process.env.RUNS, 'x');
      console.log(JSON.stringify({ status: { token: JSON.parse(process.env.KUBERNETES_EXEC_INFO).apiVersion } }))`;
    const runs = join(home, 'runs');
    const exec = {
      apiVersion: 'client.authentication.k8s.io/v1',
      command: process.execPath,
      args: ['-e', plugin],
      env: [{ name: 'RUNS', value: runs }],
    };
    const ask = await dialWith((await serve()).cluster, { exec });
    for (const { headers } of await Promise.all([ask(), ask(), ask()]))
      expect(headers.authorization).toEqual([`Bearer ${exec.apiVersion}`]);
    expect(readFileSync(runs, 'utf8')).toBe('x');
  });

  test('a missing plugin or file is named', async () => {
    const { cluster } = await serve();
    const exec = { command: './login', env: null, installHint: 'Install login.' };
    await expect(dialWith(cluster, { exec })).rejects.toThrow(`(spawn ${home}/login ENOENT). Install login.`);
    await expect(dialWith(cluster, { tokenFile: 'absent' })).rejects.toThrow(`${home}/absent`);
  });

  test('impersonation and a path prefix go with every request', async () => {
    const { cluster } = await serve();
    const user = { as: 'viewer', 'as-groups': ['a', 'b'], 'as-user-extra': { 'x.io/scope': ['read'] } };
    const ask = await dialWith({ ...cluster, server: `${cluster.server}/clusters/One/` }, user);
    expect(await ask()).toMatchObject({
      url: '/clusters/One/echo',
      headers: {
        'impersonate-user': ['viewer'],
        'impersonate-group': ['a', 'b'],
        'impersonate-extra-x.io%2fscope': ['read'],
      },
    });
  });

  test("the server's certificate is checked, under its tls-server-name", async () => {
    const { cluster } = await serve({ type: 'dns', value: 'api.test' });
    const named = { ...cluster, 'tls-server-name': 'api.test' };
    await expect((await dialWith(cluster))()).rejects.toThrow('does not match');
    await expect((await dialWith({ ...named, 'certificate-authority': undefined }))()).rejects.toThrow(
      'self-signed',
    );
    expect((await (await dialWith(named))()).url).toBe('/echo');
  });

  test('plain HTTP works, and carries no token', async () => {
    const port = await listen(http.createServer(echo));
    const ask = await dialWith({ server: `http://127.0.0.1:${port}` }, { token: 'secret' });
    expect((await ask()).headers).not.toHaveProperty('authorization');
  });

  test('a proxy-url is used, with one tunnel for many requests', async () => {
    const { cluster, port } = await serve();
    const tunnels = [];
    const proxy = http.createServer().on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.write('HTTP/1.1 200 OK\r\n\r\n');
      pipeline(socket, connect(port, '127.0.0.1'), socket, () => {});
    });
    const ask = await dialWith({ ...cluster, 'proxy-url': `http://127.0.0.1:${await listen(proxy)}` });
    for (let i = 0; i < 3; i++) await ask();
    expect(tunnels).toEqual([`127.0.0.1:${port}`]);
  });
});
