// How GitOps tools check an object.
import fengari from 'fengari';

const { lua, lauxlib, lualib, to_luastring: luaText } = fengari;

/** The rules of kstatus for a custom resource, in their order. Flux and Pulumi wait for `Current`. */
export function kstatusOf({ metadata, status = {} }: any) {
  if (metadata.deletionTimestamp) return 'Terminating';
  if ((status.observedGeneration ?? metadata.generation) !== metadata.generation) return 'InProgress';
  const conditions = status.conditions ?? [];
  const outcome = conditions.find(
    ({ type, status }) => ['Reconciling', 'Stalled'].includes(type) && status === 'True',
  );
  if (outcome) return outcome.type === 'Stalled' ? 'Failed' : 'InProgress';
  const ready = conditions.find(({ type }) => type === 'Ready');
  return ready && ready.status !== 'True' ? 'InProgress' : 'Current';
}

/** Runs the check that Argo CD's ConfigMap has for the object, without the libraries that Argo CD withholds. */
export function argoHealthOf(object, settings) {
  const script =
    settings.data[`resource.customizations.health.${object.apiVersion.split('/')[0]}_${object.kind}`];
  const state = lauxlib.luaL_newstate();
  lauxlib.luaL_requiref(state, luaText('_G'), lualib.luaopen_base, true);
  push(state, object);
  lua.lua_setglobal(state, luaText('obj'));
  if (lauxlib.luaL_dostring(state, luaText(script))) throw new Error(lua.lua_tojsstring(state, -1));
  const field = (name) => {
    lua.lua_getfield(state, -1, luaText(name));
    const value = lua.lua_tojsstring(state, -1);
    lua.lua_pop(state, 1);
    return value;
  };
  return { status: field('status'), message: field('message') };
}

function push(state, value) {
  lua.lua_checkstack(state, 3);
  if (typeof value === 'string') return lua.lua_pushstring(state, luaText(value));
  if (typeof value === 'number') return lua.lua_pushnumber(state, value);
  if (typeof value === 'boolean') return lua.lua_pushboolean(state, value);
  if (value === null) return lua.lua_pushnil(state);
  lua.lua_newtable(state);
  for (const [key, member] of Object.entries(value)) {
    push(state, Array.isArray(value) ? Number(key) + 1 : key);
    push(state, member);
    lua.lua_settable(state, -3);
  }
}
