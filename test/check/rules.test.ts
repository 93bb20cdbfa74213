import { expect, test } from 'vitest';
import { isCovered } from '../../src/check/rules.ts';

/** "verbs groups resources names" or "verbs /urls", with commas within each. */
function rule(text) {
  const [verbs, second, resources, resourceNames] = text.split(' ').map((part) => part.split(','));
  return resources
    ? { verbs, apiGroups: second, resources, resourceNames }
    : { verbs, nonResourceURLs: second };
}

test.for<[string, string[], boolean]>([
  ['get apps deployments', ['get,list apps deployments'], true],
  ['get apps deployments', ['* * *'], true],
  ['get apps deployments', [], false],
  ['get apps deployments', ['get batch deployments'], false],
  ['get,list apps a,b', ['get apps a,b', 'list apps a', 'list apps b'], true],
  ['get,list apps a,b', ['get apps a', 'list apps b'], false],
  ['* apps a', ['get,list,watch,create,update,patch,delete apps a'], false],
  ['get * a', ['get apps a'], false],
  ['get apps *', ['get apps a'], false],
  ['get apps a/scale', ['get apps a'], false],
  ['get apps a/scale', ['get apps */scale'], true],
  ['get apps a/scale', ['get apps *'], true],
  ['get apps a/scale', ['get apps a/*'], false],
  ['get apps a one', ['get apps a'], true],
  ['get apps a one,two', ['get apps a one', 'get apps a two'], true],
  ['get apps a', ['get apps a one'], false],
  ['get apps a one', ['get apps a *'], false],
  ['get /metrics', ['get /metrics'], true],
  ['get /metrics/slis', ['get /metrics/*'], true],
  ['get /metrics/slis', ['get /metrics'], false],
  ['get /metrics', ['* * *'], false],
  ['get apps a', ['* *'], false],
])('whether "%s" is covered by %j is %s', ([wanted, held, expected]) => {
  expect(isCovered(rule(wanted), held.map(rule))).toBe(expected);
});
