// Reads the JSON Schemas that the server gives.

/**
 * Both at once. The variant of a tagged enum has its tag beside a reference to its fields.
 * @param {Schema} inner
 * @param {Schema} outer
 * @returns {Schema}
 */
function merged(inner, outer) {
  const both = { ...inner, ...outer };
  if (inner.properties && outer.properties) both.properties = { ...outer.properties, ...inner.properties };
  for (const key of ['required', 'allOf']) if (inner[key] && outer[key]) both[key] = [...outer[key], ...inner[key]];
  for (const key of ['oneOf', 'anyOf']) {
    if (inner[key] && outer[key]) both.allOf = [...(both.allOf ?? []), { [key]: inner[key] }];
  }
  return both;
}

/** Follows references. @param {Schema | boolean} schema @param {Schema} root @returns {Schema} */
export function resolve(schema, root) {
  if (typeof schema === 'boolean') return {};
  if (!schema.$ref) return schema;
  const { $ref, ...beside } = schema;
  const keys = String($ref).split('/').slice(1);
  const unescaped = keys.map((key) => decodeURIComponent(key).replaceAll('~1', '/').replaceAll('~0', '~'));
  return merged(resolve(unescaped.reduce((at, key) => at[key], root), root), beside);
}

/**
 * Also takes `null` out of what is allowed.
 * @param {Schema | boolean} given
 * @param {Schema} root
 * @returns {Schema & { isNullable: boolean }}
 */
export function unwrap(given, root) {
  const { anyOf, ...schema } = resolve(given, root);
  /** @type {Schema[] | undefined} */
  const others = anyOf?.filter((/** @type {Schema} */ it) => it.type !== 'null');
  if (others?.length === 1) return { ...merged(resolve(others[0], root), schema), isNullable: anyOf.length > 1 };
  const types = [schema.type].flat();
  const rest = types.filter((it) => it !== 'null');
  const type = rest.length === 1 ? rest[0] : schema.type;
  return { ...schema, anyOf, type, isNullable: rest.length > 0 && rest.length < types.length };
}

/** @param {Schema} schema @returns {unknown[] | undefined} The values of an enum without fields. */
export function choicesOf(schema) {
  if ('const' in schema) return [schema.const];
  /** @type {(unknown[] | undefined)[] | undefined} */
  const branches = schema.oneOf?.map(choicesOf);
  return schema.enum ?? (branches?.every(Boolean) ? branches.flat() : undefined);
}

/** @param {Schema} schema @returns {string[]} Its rules in words. */
export function rulesOf(schema) {
  /** @type {(low: number | undefined, high: number | undefined, unit: string) => string} */
  const span = (low, high, unit) => {
    const last = `${high ?? low}${(high ?? low) === 1 ? unit.slice(0, -1) : unit}`;
    if (high === undefined) return low === undefined ? '' : `at least ${last}`;
    return low === undefined ? `at most ${last}` : low === high ? `exactly ${last}` : `${low} to ${last}`;
  };
  return [
    span(schema.minimum, schema.maximum, ''),
    span(schema.minLength, schema.maxLength, ' characters'),
    span(schema.minItems, schema.maxItems, ' items'),
    span(schema.minProperties, schema.maxProperties, ' items'),
    schema.type === 'string' && schema.pattern && `matches ${schema.pattern}`,
    schema.type === 'string' && schema.format,
  ].filter(Boolean);
}
