dependencies:
  - type: olm.package
    value:
      packageName: keystore
      version: '>=1.1.0 <3.0.0'
