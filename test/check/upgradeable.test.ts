import { expect, test } from 'vitest';
import { checkUpgradeable } from '../../src/check/upgradeable.ts';
import { rejectionOf } from '../render/rendering.ts';

const says = (status, message = 'A migration is running.') => [
  { type: 'Upgradeable', status, reason: 'Migrating', message },
];
const outcome = (body) =>
  rejectionOf(() => checkUpgradeable(body && { metadata: { name: 'shop.v1' }, ...body }));

test.for<any>([
  undefined,
  {},
  { spec: { conditions: says('True') } },
  { spec: { conditions: says('Unknown') } },
  { spec: { conditions: [{ type: 'Other', status: 'False' }] } },
  { spec: { conditions: says('True') }, status: { conditions: says('False') } },
  {
    metadata: { name: 'shop.v1', generation: 2 },
    spec: { conditions: says('True') },
    status: { conditions: [{ ...says('True')[0], observedGeneration: 1 }] },
  },
  { spec: { conditions: says('False'), overrides: says('True') } },
])('%j allows an upgrade', (body) => {
  expect(outcome(body)).toBeUndefined();
});

test.for<any>([
  [{ spec: { conditions: says('False') } }, 'A migration is running. The upgrade goes on when'],
  [
    { spec: { conditions: says('False', '') }, status: { conditions: says('True') } },
    'Migrating. The upgrade goes on when',
  ],
  [{ status: { conditions: says('False') } }, 'A migration is running. The upgrade goes on when'],
  [
    { spec: { conditions: says('True'), overrides: says('False', 'Frozen') } },
    'Frozen. An admin has set this',
  ],
  [{ spec: { overrides: says('Unknown', 'Frozen') } }, 'Frozen. An admin has set this'],
])('%j blocks an upgrade', ([body, message]) => {
  expect(outcome(body)).toContain(`OperatorConditionNotUpgradeable: shop.v1 is not upgradeable: ${message}`);
});
