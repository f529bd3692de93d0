// Makes the controls for a value from its schema. Reading them gives each the path that the server would name it by.

import { field } from './fields/field.js';

export { field };
export { flagPath, readChecked } from './fields/faults.js';

/** @param {string} name @param {Schema} schema It needs no `type`. @param {Schema} root @returns {Field} */
export function listField(name, schema, root) {
  return field(name, { ...schema, type: 'array' }, root);
}
