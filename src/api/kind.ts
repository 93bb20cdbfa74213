import type * as z from 'zod';
import type { KubeObject, ObjectMeta } from '../meta/object.ts';
import type { Resource } from '../meta/resource.ts';

interface PrinterColumn {
  name: string;
  jsonPath: string;
  type?: 'string' | 'boolean' | 'date' | 'integer';
  /** 1 shows the column only with `-o wide`. */
  priority?: 1;
}

/** A custom kind: all that its CRD and its client need. */
export interface Kind<T extends KubeObject = KubeObject> extends Resource<T> {
  readonly description: string;
  /** Also served. They share the stored version's schema, so that a write through them drops no field. */
  readonly olderVersions?: string[];
  readonly shortNames?: string[];
  readonly columns?: PrinterColumn[];
  /** The top-level fields beside `metadata`. */
  readonly schema: z.ZodObject;
}

export type ClusterObject<Schema extends z.ZodObject> = KubeObject & z.input<Schema>;

export type NamespacedObject<Schema extends z.ZodObject> = ClusterObject<Schema> & {
  metadata: ObjectMeta & { namespace: string };
};

export const AGE: PrinterColumn = { name: 'Age', jsonPath: '.metadata.creationTimestamp', type: 'date' };
