import type { KubeClient } from '../kube/client.ts';
import type { Registries } from '../sources/oci/registries.ts';

/** The user's own connection to a cluster. What is read through it is kept until the signal aborts. */
export interface Access {
  client: KubeClient;
  globalNamespace: string;
  signal: AbortSignal;
  /** The context's namespace, from which the others are found for a user who may not list namespaces. */
  homeNamespace?: string;
  /** Told what was left out, such as a catalog that cannot be loaded. */
  onWarning?: (message: string) => void;
  /** Where directory catalogs lie on this machine, if not where the manager says. */
  catalogRoot?: string;
  /** Reaches registries with the user's own credentials, for catalogs that are read in this process. */
  registries?: () => Promise<Registries>;
}
