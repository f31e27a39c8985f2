{{/* YAML reads an unquoted off as false. */}}
{{- define "tandem.hpaMode" -}}
{{ .Values.hpaMode | default "off" }}
{{- end }}

{{/* Helm reads every number as a float, which would print a million as 1e+06. */}}
{{- define "tandem.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* The files that values give the content of, as a YAML map from each one's flag. */}}
{{- define "tandem.files" -}}
{{- $all := dict "scheduler-config-file" .Values.schedulerConfig "price-file" .Values.prices "grpc-expander-cert" (.Values.grpcExpander | default dict).cert }}
{{- range $flag, $content := $all }}{{ if not $content }}{{ $_ := unset $all $flag }}{{ end }}{{ end }}
{{- toYaml $all }}
{{- end }}

{{/* The flags of the features that values turn on. A release upgraded with --reuse-values may lack any of these values. */}}
{{- define "tandem.featureFlags" -}}
{{- $switches := dict "steer-pods" "steerPods" "consolidate" "consolidate" "surge-before-eviction" "surgeBeforeEviction"
  "enable-provisioning-requests" "provisioningRequests" "capacity-quotas-enabled" "capacityQuotas"
  "capacity-buffer-controller-enabled" "capacityBuffers" "capacity-buffer-pod-injection-enabled" "capacityBuffers" }}
{{- range $flag, $value := $switches }}
{{- if index $.Values $value }}
- --{{ $flag }}
{{- end }}
{{- end }}
{{- range .Values.disruptionBudgets }}
- {{ print "--disruption-budget=" . | quote }}
{{- end }}
{{- if and (hasKey .Values "maxSpotShare") (lt (float64 .Values.maxSpotShare) 1.0) }}
- --max-spot-share={{ .Values.maxSpotShare }}
{{- end }}
{{- if ne (.Values.predict | default "off" | toString) "off" }}
- --predict={{ .Values.predict | toString | replace "true" "on" }}
{{- end }}
{{- with (.Values.grpcExpander | default dict).url }}
- {{ print "--grpc-expander-url=" . | quote }}
{{- end }}
{{- range $flag, $_ := include "tandem.files" . | fromYaml }}
- --{{ $flag }}=/etc/tandem-files/{{ $flag }}
{{- end }}
{{- end }}

{{/* The user's own flags, as a YAML list. */}}
{{- define "tandem.extraFlags" -}}
{{- include "tandem.featureFlags" . }}
{{- range $key, $given := .Values.extraArgs }}
{{- $flag := printf "--%s" (splitList "_" $key | first) }}
{{- range $value := kindIs "slice" $given | ternary $given (list $given) }}
- {{ kindIs "invalid" $value | ternary $flag (printf "%s=%s" $flag (include "tandem.text" $value)) | quote }}
{{- end }}
{{- end }}
{{- range .Values.customArgs }}
- {{ quote . }}
{{- end }}
{{- end }}

{{/* The last value that the user gave a flag, so that roles and probes follow it. Takes (list ROOT NAME DEFAULT). */}}
{{- define "tandem.flag" -}}
{{- $flag := printf "--%s" (index . 1) }}
{{- $value := index . 2 }}
{{- range include "tandem.extraFlags" (first .) | fromYamlArray }}
{{- if eq . $flag }}{{ $value = "true" }}{{ end }}
{{- if hasPrefix (print $flag "=") . }}{{ $value = trimPrefix (print $flag "=") . }}{{ end }}
{{- end }}
{{- $value }}
{{- end }}

{{/* Not empty if the user turned a boolean flag on. Takes (list ROOT NAME). */}}
{{- define "tandem.on" -}}
{{- if has (include "tandem.flag" (append . "false") | lower) (list "true" "t" "1") }}true{{ end }}
{{- end }}

{{/* The home of the Lease and the ConfigMaps. */}}
{{- define "tandem.home" -}}
{{- $home := .Release.Namespace }}
{{- if and (eq .Values.cloudProvider "clusterapi") (eq .Values.clusterAPIMode "kubeconfig-incluster") }}
{{- $home = .Values.clusterAPIConfigMapsNamespace | default "kube-system" }}
{{- end }}
{{- include "tandem.flag" (list . "namespace" $home) }}
{{- end }}

{{- define "tandem.flags" -}}
{{- range $flag, $value := dict "dry-run" "shadow" "hpa-mode" "hpaMode" "cloud-provider" "cloudProvider" }}
{{- if include "tandem.flag" (list $ $flag "") }}
{{- fail (printf "set the value %s instead of the flag --%s, so that the roles follow it" $value $flag) }}
{{- end }}
{{- end }}
{{- if and (eq (include "tandem.hpaMode" .) "off") (ne (include "tandem.flag" (list . "predict" "off")) "off") }}
{{- fail "predict needs the hpaMode forecast or drive" }}
{{- end -}}
- --cloud-provider={{ .Values.cloudProvider }}
- --namespace={{ include "tandem.home" . }}
- --hpa-mode={{ include "tandem.hpaMode" . }}
{{- if .Values.shadow }}
- --dry-run
{{- end }}
{{- range .Values.autoscalingGroups }}
- {{ printf "--nodes=%d:%d:%s" (int .minSize) (int .maxSize) .name | quote }}
{{- end }}
{{- if .Values.cloudConfig }}
- --cloud-config=/etc/tandem/cloud-config
{{- else if .Values.cloudConfigPath }}
- --cloud-config={{ .Values.cloudConfigPath }}
{{- end }}
{{- if and (eq .Values.cloudProvider "aws") .Values.autoDiscovery.clusterName }}
- {{ printf "--node-group-auto-discovery=asg:tag=%s" (tpl (join "," .Values.autoDiscovery.tags) .) | quote }}
{{- else if eq .Values.cloudProvider "clusterapi" }}
{{- include "tandem.clusterAPIFlags" . }}
{{- end }}
{{- include "tandem.extraFlags" . }}
{{- end }}

{{- define "tandem.clusterAPIFlags" -}}
{{- $terms := list }}
{{- with .Values.autoDiscovery.clusterName }}{{ $terms = append $terms (print "clusterName=" (tpl . $)) }}{{ end }}
{{- with .Values.autoDiscovery.namespace }}{{ $terms = append $terms (print "namespace=" .) }}{{ end }}
{{- range .Values.autoDiscovery.labels }}
{{- range $key, $value := . }}{{ $terms = append $terms (print $key "=" $value) }}{{ end }}
{{- end }}
{{- if $terms }}
- {{ print "--node-group-auto-discovery=clusterapi:" (join "," $terms) | quote }}
{{- end }}
{{- $mode := .Values.clusterAPIMode }}
{{- if not (hasPrefix "incluster-" $mode) }}
- --kubeconfig={{ .Values.clusterAPIWorkloadKubeconfigPath }}
{{- end }}
{{- if has $mode (list "incluster-kubeconfig" "kubeconfig-kubeconfig") }}
- --cloud-config={{ .Values.clusterAPICloudConfigPath }}
{{- else if eq $mode "kubeconfig-incluster" }}
- --clusterapi-cloud-config-authoritative
{{- end }}
{{- end }}

{{/* Not empty if the flags say where the node groups are. */}}
{{- define "tandem.hasGroups" -}}
{{- $flags := include "tandem.flags" . }}
{{- if eq .Values.cloudProvider "aws" }}{{ regexFind "--nodes|--node-group-auto-discovery" $flags }}
{{- else if eq .Values.cloudProvider "clusterapi" }}all
{{- else }}{{ regexFind "--cloud-config" $flags }}
{{- end }}
{{- end }}
