import { dirname } from 'node:path';
import { shellWord } from '../text/shell.ts';
import { findOnPath } from './programs.ts';
import { DATA_TEAM, SHOP_TEAM } from './tour.ts';

export interface Invitation {
  kubeconfig: string;
  kubectl: string;
  /** The Subscription that brought keystore to the shop team. */
  keystoreSubscription: string;
}

/** Shell commands, ready to paste, that point kubectl at the sandbox and look around in it. */
export function invitation({ kubeconfig, kubectl, keystoreSubscription }: Invitation): string {
  const path = findOnPath('kubectl') === kubectl ? '' : ` PATH=${shellWord(dirname(kubectl))}:"$PATH"`;
  return `
Try it yourself, in another terminal:

  export KUBECONFIG=${shellWord(kubeconfig)}${path}
  kubectl get packagemanifests
  kubectl get subscriptions --all-namespaces -o wide
  kubectl -n ${DATA_TEAM} get events

Move ${SHOP_TEAM}'s keystore to the channel fast, and see it upgrade:

  kubectl -n ${SHOP_TEAM} patch subscription ${shellWord(keystoreSubscription)} --type=merge -p '{"spec":{"channel":"fast"}}'
  kubectl -n ${SHOP_TEAM} get csv

Ctrl-C stops the sandbox and deletes everything in it.`;
}
