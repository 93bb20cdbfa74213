import type { Logger } from 'pino';
import type { Installer } from '../install/installer.ts';
import type { Catalogs } from './catalogs.ts';
import type { Events } from './events.ts';

/** What every controller is given. Each one wires its own watches and returns its queue. */
export interface Context extends Installer {
  catalogs: Catalogs;
  events: Events;
  log: Logger;
}
