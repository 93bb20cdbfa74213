// The string formats that are checked. The API server knows a few more, such as ISBNs, and ignores the rest.
import { isIP, isIPv6 } from 'node:net';
import { parseDuration } from '../../text/duration.ts';

const uuid = (version = '[0-9a-f]', variant = '[0-9a-f]') =>
  new RegExp(`^[0-9a-f]{8}-?[0-9a-f]{4}-?${version}[0-9a-f]{3}-?${variant}[0-9a-f]{3}-?[0-9a-f]{12}$`, 'i');
const matches = (pattern: RegExp) => (text: string) => pattern.test(text);

const TIME = /^([01]\d|2[0-3]):[0-5]\d:[0-5]\d(.\d+)?(z|[+-]\d\d:\d\d)$/;
const WORDED_DURATION =
  /\d\s*((ns|us|µs|ms|s|m|h|hr|d|w|wk)(?![a-zµ])|nano|micro|milli|sec|min|hour|day|week)/i;
const HOST_LABEL = /^(?!-)[-\p{L}\p{S}0-9]{1,63}$/u;

/** By name without dashes. Where Go's parser is intricate, the test here accepts a little more than it does. */
export const FORMATS: Record<string, (text: string) => boolean> = {
  bsonobjectid: matches(/^[0-9a-f]{24}$/i),
  byte: (text) => text.length % 4 === 0 && /^[a-z0-9+/]+={0,2}$/i.test(text),
  cidr: isCidr,
  date: isDate,
  datetime: isDateTime,
  duration: (text) => parseDuration(text.replace(/^[+-]/, '')) !== undefined || WORDED_DURATION.test(text),
  email: matches(/^[^@]+@[^@]+$/),
  hexcolor: matches(/^#?([0-9a-f]{3}){1,2}$/i),
  hostname: (text) => text.length <= 255 && text.split('.').every((label) => HOST_LABEL.test(label)),
  ipv4: (text) => text.includes('.') && isIP(withoutLeadingZeros(text)) !== 0,
  ipv6: isIPv6,
  mac: matches(/^([0-9a-f]{2}([:-][0-9a-f]{2}){5,19}|[0-9a-f]{4}(\.[0-9a-f]{4}){2,9})$/i),
  ssn: matches(/^\d{3}[- ]\d{2}[- ]\d{4}$/),
  uri: matches(/^(\*$|\/|[a-z][a-z0-9+.-]*:)/i),
  uuid: matches(uuid()),
  uuid3: matches(uuid('3')),
  uuid4: matches(uuid('4', '[89ab]')),
  uuid5: matches(uuid('5', '[89ab]')),
};

function isDate(text: string): boolean {
  return /^\d{4}-\d\d-\d\d$/.test(text) && new Date(text).toJSON()?.startsWith(text) === true;
}

function isDateTime(text: string): boolean {
  const [date = '', time = ''] = text.toLowerCase().split('t');
  return isDate(date) && TIME.test(time);
}

function isCidr(text: string): boolean {
  const [, address = '', bits] = /^([^/]+)\/(\d+)$/.exec(text) ?? [];
  const family = isIP(withoutLeadingZeros(address));
  return family !== 0 && Number(bits) <= (family === 4 ? 32 : 128);
}

function withoutLeadingZeros(address: string): string {
  return address.replace(/(^|\.)0+(?=\d)/g, '$1');
}
