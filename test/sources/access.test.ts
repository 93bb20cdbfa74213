import { pino } from 'pino';
import { expect, onTestFinished, test } from 'vitest';
import { Loader } from '../../src/controllers/catalog-source/loader.ts';
import { packagePath } from '../../src/package.ts';
import { directorySource } from '../../src/sources/directory.ts';

test('a catalog that loses its access stops serving, and comes back with it', async () => {
  const access = { allowsHost: () => false, allowsDirectory: true };
  const open = async () => directorySource({ root: packagePath('catalog'), path: '.', access });
  const loader = new Loader({ open, onChange() {}, log: pino({ level: 'silent' }) });
  onTestFinished(() => loader.close());
  const reading = () => (loader.advance(), loader.reading);
  await expect.poll(reading).toHaveProperty('snapshot');

  access.allowsDirectory = false;
  loader.invalidate();
  await expect
    .poll(reading)
    .toEqual({ trouble: expect.stringContaining("may not read the manager's own files") });
  access.allowsDirectory = true;
  await expect.poll(reading).toHaveProperty('snapshot');
});
