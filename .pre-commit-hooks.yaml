- id: wiretag-check
  name: wiretag check
  description: Refuses a change to a schema file that is not compatible with the last commit's version.
  entry: wiretag check --git HEAD
  language: python
  files: \.(avsc|avdl|avpr|proto|thrift)$|\.schema\.json$
  additional_dependencies: [".[json,protobuf,thrift,xml]"]
