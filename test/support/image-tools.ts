// Crane and cosign, which write images and signatures that Steward had no part in.
import { findInstaller } from '../../src/sandbox/programs.ts';
import { obtainTool } from '../../src/sandbox/tools.ts';

const obtain = (name, condaPackage) =>
  obtainTool(name, condaPackage, { report: console.error }).catch((error) => {
    // A failed download must fail the tests, not skip them.
    if (findInstaller(process.env)) throw error;
  });

/** Gives nothing on a machine that has neither the tools nor an installer for conda-forge. */
export async function obtainImageTools() {
  const [crane, cosign] = await Promise.all([obtain('crane', 'crane'), obtain('cosign', 'cosign=3')]);
  return crane && cosign ? { crane, cosign } : undefined;
}
