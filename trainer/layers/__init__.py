"""The float layers of a Network. Each is a record, saved in model files and lowered by codegen."""
