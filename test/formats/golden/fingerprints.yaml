fieldManager: steward
neverApplied: febe45508d79a233
applied: 1a0deea6a099b3dc
updated: febe45508d79a233
