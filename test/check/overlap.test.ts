import { expect, test } from 'vitest';
import { checkOverlap, checkStaticGroups } from '../../src/check/overlap.ts';
import { rejectionOf, scopeFor } from '../render/rendering.ts';
import { bundle, widgetCrd } from '../support/bundles.ts';

const csv: any = bundle('shop', '1.0.0').csv;
const API = 'Widget.v1.shop.example.com';
const ACROSS = 'InterOperatorGroupOwnerConflict';
const reasonOf = (work) => rejectionOf(work)?.split(':')[0];

function incumbent(namespace, targets, crd = widgetCrd('shop')): any {
  const other = bundle('competitor', '1.0.0', {
    crds: [crd],
    annotations: { 'olm.targetNamespaces': targets },
  }).csv;
  return { ...other, metadata: { ...other.metadata, namespace } };
}

test.for<any>([
  ['apart', ['web'], incumbent('other', 'jobs,other'), undefined],
  ['with another API', [''], incumbent('home', '', widgetCrd('other')), undefined],
  ['in the same namespace', ['web'], incumbent('home', 'web'), 'OwnerConflict'],
  ['with a target in common', ['web'], incumbent('other', 'jobs,web'), ACROSS],
  ["that targets the newcomer's namespace", ['web'], incumbent('other', 'home'), ACROSS],
  ["among the newcomer's targets", ['other'], incumbent('other', 'jobs'), ACROSS],
  ['that watches all namespaces', ['web'], incumbent('other', ''), ACROSS],
  ['under a newcomer for all namespaces', [''], incumbent('other', 'other'), ACROSS],
  [
    'with another version of the API',
    ['web'],
    incumbent('other', 'web', widgetCrd('shop', { v2: {} })),
    ACROSS,
  ],
])('an operator %s', ([, targets, other, reason]) => {
  expect(reasonOf(() => checkOverlap(csv, scopeFor(targets), [other]))).toBe(reason);
});

test('a conflict names the API and the other operator', () => {
  expect(rejectionOf(() => checkOverlap(csv, scopeFor(['']), [incumbent('other', 'other')]))).toContain(
    'shop.v1.0.0 provides Widget.shop.example.com, as other/competitor.v1.0.0 does',
  );
});

test.for<any>([
  ['its own, with the API', 'home', ['home'], `Other.v1.example.com, ${API}`, true, undefined],
  ['its own, without the API', 'home', ['home'], '', true, 'CannotModifyStaticOperatorGroupProvidedAPIs'],
  ['its own, that is not static', 'home', ['home'], '', false, undefined],
  ['that overlaps, with the API', 'other', ['home'], API, true, ACROSS],
  ['that overlaps, without the API', 'other', [''], 'Other.v1.example.com', true, undefined],
  ['that is apart, with the API', 'other', ['other'], API, true, undefined],
])('a group, %s', ([, namespace, namespaces, provided, staticProvidedAPIs, reason]) => {
  const metadata = { name: 'group', namespace, annotations: { 'olm.providedAPIs': provided } };
  const group: any = { metadata, spec: { staticProvidedAPIs }, status: { namespaces } };
  expect(reasonOf(() => checkStaticGroups(csv, scopeFor(), [group]))).toBe(reason);
});
