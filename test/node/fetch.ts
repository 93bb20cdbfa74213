// Runs before the namespaces are made, as they have no way out.
import { obtainPrograms } from '../../src/sandbox/programs.ts';
import { obtainTool } from '../../src/sandbox/tools.ts';
import { obtainNodePrograms } from './programs.ts';

const options = { report: console.error };
Promise.all([
  obtainPrograms(options),
  obtainTool('helm', 'kubernetes-helm', options),
  obtainNodePrograms(),
]).catch((error) => {
  console.error(`This machine cannot run a node: ${error.message}`);
  process.exitCode = 1;
});
