export const string = { type: 'string' };
export const integer = { type: 'integer' };
export const OPEN = { 'x-kubernetes-preserve-unknown-fields': true };
export const object = (properties = {}, rest = {}) => ({ type: 'object', properties, ...rest });
export const list = (items, rest = {}) => ({ type: 'array', items, ...rest });
export const ruled = (schema, ...rules) => ({
  ...schema,
  'x-kubernetes-validations': rules.map((rule) => ({ rule })),
});

/** A version with this schema for `spec`. The first version of a CRD is its storage version. */
export function version(name, spec, { status = object({ phase: string }), ...rest } = {}) {
  return { name, served: true, schema: { openAPIV3Schema: object({ spec, status }) }, ...rest };
}

export function widgetCrd(versions, { group = 'example.com', stored, ...spec } = {}) {
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `widgets.${group}` },
    spec: {
      group,
      scope: 'Namespaced',
      names: { kind: 'Widget', plural: 'widgets' },
      versions: versions.map((each, at) => ({ ...each, storage: at === 0 })),
      ...spec,
    },
    ...(stored && { status: { storedVersions: stored } }),
  };
}

export function widget(name, spec, { group = 'example.com', version = 'v1', ...rest } = {}) {
  return {
    apiVersion: `${group}/${version}`,
    kind: 'Widget',
    metadata: { name, namespace: 'default' },
    spec,
    ...rest,
  };
}
