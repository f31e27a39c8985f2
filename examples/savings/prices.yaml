# Dollars an hour for one node, for --price-file.
onDemand:
  m5.large: 0.096
  m5.2xlarge: 0.384
  m5.4xlarge: 0.768
  g4dn.xlarge: 0.526
