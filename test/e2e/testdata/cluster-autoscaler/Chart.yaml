apiVersion: v2
name: cluster-autoscaler
description: Owns the objects of a Cluster Autoscaler release that a migration can clash with
version: 1.0.0
