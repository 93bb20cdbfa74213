import { stringify } from 'yaml';

/** YAML that Kubernetes reads back unchanged: by YAML 1.1, a bare `on` or `no` would be a boolean. */
export function toYaml(value: unknown): string {
  return stringify(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false, lineWidth: 0 });
}
