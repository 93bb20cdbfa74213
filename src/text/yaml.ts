import { Document, visit } from 'yaml';
import { unicodeEscape } from './prose.ts';

/** What a terminal would obey, and what YAML 1.1 takes for a line break or a byte-order mark. */
const UNSAFE = /(?![\n\t])[\p{Cc}\p{Bidi_Control}\u2028\u2029\ufeff\ufffe\uffff]/gu;

/** YAML that Kubernetes reads back unchanged: by YAML 1.1, a bare `on` or `no` would be a boolean. */
export function toYaml(value: unknown): string {
  const document = new Document(value, { compat: 'yaml-1.1', aliasDuplicateObjects: false });
  visit(document, {
    Scalar(_, scalar) {
      if (typeof scalar.value !== 'string') return;
      if (scalar.value === '<<' || isNumberToGo(scalar.value) || scalar.value.search(UNSAFE) >= 0)
        scalar.type = 'QUOTE_DOUBLE';
    },
  });
  return document.toString({ lineWidth: 0, doubleQuotedAsJSON: true }).replace(UNSAFE, unicodeEscape);
}

/** Go takes more for a number than either version of YAML does, such as `0X1F` and `1_e3`. */
function isNumberToGo(text: string): boolean {
  return (
    /^[-+.\d]\S*$/.test(text) && Number.isFinite(Number(text.replaceAll('_', '').replace(/^[-+](?=.)/, '')))
  );
}
