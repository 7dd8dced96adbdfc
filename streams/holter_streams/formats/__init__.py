"""Bytes to events. A format is one module with a `FORMAT`, listed here."""

from holter_streams.formats import debug_state, fastchat, glog, ray_driver, ray_events, ray_json, ray_python, spdlog

FORMATS = {
    module.FORMAT.name: module.FORMAT
    for module in (fastchat, spdlog, ray_python, glog, ray_json, ray_events, ray_driver, debug_state)
}
