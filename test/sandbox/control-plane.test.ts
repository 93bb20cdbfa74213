import { existsSync, readFileSync, statSync } from 'node:fs';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { startTestControlPlane } from '../support/control-plane.ts';

describe('a running control plane', () => {
  let plane;
  beforeAll(async () => {
    plane = await startTestControlPlane({ audit: true });
  });
  afterAll(() => plane?.stop());

  test('keeps its files from other users', () => {
    expect(statSync(plane.folder).mode & 0o777).toBe(0o700);
  });

  test('enforces RBAC', async () => {
    const { stderr, exitCode } = await plane.kubectl(['get', 'secrets', '--as=stranger']);
    expect(stderr).toContain('Forbidden');
    expect(exitCode).toBe(1);
  });

  test('audits the requests of steward and of no one else', async () => {
    await plane.kubectl(['create', 'configmap', 'by-admin']);
    await plane.kubectl([`--kubeconfig=${plane.managerKubeconfig}`, 'create', 'configmap', 'by-steward']);
    const created = () =>
      readFileSync(plane.auditLog, 'utf8')
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line))
        .filter(({ verb }) => verb === 'create')
        .map(({ user, objectRef }) => [user.username, objectRef.name]);
    await expect.poll(created).toEqual([['steward', 'by-steward']]);
  });

  test('collects garbage', async () => {
    const owner = { apiVersion: 'v1', kind: 'ConfigMap', name: 'gone', uid: crypto.randomUUID() };
    const orphan = {
      apiVersion: 'v1',
      kind: 'ConfigMap',
      metadata: { name: 'orphan', ownerReferences: [owner] },
    };
    const created = await plane.kubectl(['create', '-f', '-'], { input: JSON.stringify(orphan) });
    expect(created.exitCode).toBe(0);
    await expect
      .poll(async () => (await plane.kubectl(['get', 'configmap', 'orphan'])).stderr)
      .toContain('NotFound');
  });

  test('leaves nothing behind', async () => {
    await plane.stop();
    expect(existsSync(plane.folder)).toBe(false);
    await expect(fetch(plane.server)).rejects.toMatchObject({ cause: { code: 'ECONNREFUSED' } });
  });
});
