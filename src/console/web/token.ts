// The token arrives in the address's fragment. It moves to storage, which unlike a cookie belongs to one port.
import { useSyncExternalStore } from 'react';

const KEY = 'steward.token';
const listeners = new Set<() => void>();

export const currentToken = () => localStorage.getItem(KEY);

export const useToken = () => useSyncExternalStore(subscribe, currentToken);

function subscribe(listener: () => void) {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

const announce = () => listeners.forEach((listener) => listener());

/** Stores the token in an address, and tells whether there was one. */
export function takeTokenFrom(address: string): boolean {
  const [, token] = /#token=([\w-]+)/.exec(address) ?? [];
  if (token) localStorage.setItem(KEY, token);
  announce();
  return token !== undefined;
}

/** Another tab may have stored a newer token since the refused one was sent. */
export function forgetToken(refused: string | null): void {
  if (currentToken() === refused) localStorage.removeItem(KEY);
  announce();
}

export function watchForTokens(): void {
  const take = () => {
    if (takeTokenFrom(location.hash)) history.replaceState(null, '', location.pathname + location.search);
  };
  take();
  addEventListener('hashchange', take);
  addEventListener('storage', announce);
}
