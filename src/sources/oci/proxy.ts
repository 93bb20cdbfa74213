// The proxy variables, read as Go programs read them, since a cluster's are written for those.
import { BlockList, isIP } from 'node:net';
import { hostAndPortOf } from '../access.ts';
import { SourceError } from '../source.ts';

export function isLoopback({ hostname }: URL): boolean {
  return /^(?:localhost|127\.\d+\.\d+\.\d+|\[::1\])$/.test(hostname);
}

export function proxyFor(url: URL, env: NodeJS.ProcessEnv): URL | undefined {
  const setting = (name: string) => env[name] || env[name.toLowerCase()] || '';
  const variable = url.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const written = setting(variable).trim();
  const exceptions = setting('NO_PROXY')
    .toLowerCase()
    .split(/[\s,]+/);
  if (!written || isLoopback(url) || exceptions.some((exception) => covers(exception, url))) return undefined;

  const proxy = written.includes('://') ? written : `http://${written}`;
  if (/^https?:/i.test(proxy) && URL.canParse(proxy)) return new URL(proxy);
  throw new SourceError(`${variable} is not an HTTP proxy. Write it as in http://proxy.example.com:3128.`);
}

function covers(exception: string, url: URL): boolean {
  if (exception === '*') return true;
  const address = url.hostname.replace(/^\[|\]$/g, '');
  if (exception.includes('/')) return isInRange(address, exception);
  const pattern = exception.replace(/^\*\./, '.');
  const suffix = pattern.startsWith('.') ? pattern : `.${pattern}`;
  return (
    pattern !== '' && [address, hostAndPortOf(url)].some((name) => name === pattern || name.endsWith(suffix))
  );
}

function isInRange(address: string, range: string): boolean {
  const [network = '', bits = ''] = range.split('/');
  const version = isIP(address);
  if (version === 0 || version !== isIP(network)) return false;
  if (!/^\d+$/.test(bits) || Number(bits) > (version === 4 ? 32 : 128)) return false;
  const family = version === 4 ? 'ipv4' : 'ipv6';
  const list = new BlockList();
  list.addSubnet(network, Number(bits), family);
  return list.check(address, family);
}
