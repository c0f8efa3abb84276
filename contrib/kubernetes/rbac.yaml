# All that peerlockkube.Registry("billing") needs. Replace "billing" throughout with your
# cluster's name, and give your pods "serviceAccountName: billing".
apiVersion: v1
kind: ServiceAccount
metadata: {name: billing}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: peerlock.billing}
rules:
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [
      peerlock.billing.slot-0, peerlock.billing.slot-1, peerlock.billing.slot-2, peerlock.billing.secret,
      peerlock.billing.jobs-00, peerlock.billing.jobs-01, peerlock.billing.jobs-02, peerlock.billing.jobs-03,
      peerlock.billing.jobs-04, peerlock.billing.jobs-05, peerlock.billing.jobs-06, peerlock.billing.jobs-07,
      peerlock.billing.jobs-08, peerlock.billing.jobs-09, peerlock.billing.jobs-10, peerlock.billing.jobs-11,
      peerlock.billing.jobs-12, peerlock.billing.jobs-13, peerlock.billing.jobs-14, peerlock.billing.jobs-15,
      peerlock.billing.jobs-16, peerlock.billing.jobs-17, peerlock.billing.jobs-18, peerlock.billing.jobs-19,
      peerlock.billing.jobs-20, peerlock.billing.jobs-21, peerlock.billing.jobs-22, peerlock.billing.jobs-23,
      peerlock.billing.jobs-24, peerlock.billing.jobs-25, peerlock.billing.jobs-26, peerlock.billing.jobs-27,
      peerlock.billing.jobs-28, peerlock.billing.jobs-29, peerlock.billing.jobs-30, peerlock.billing.jobs-31,
    ]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: peerlock.billing}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: peerlock.billing}
subjects: [{kind: ServiceAccount, name: billing}]
---
# The Secrets are made here, because a Role can't limit the name of one that a pod creates.
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.slot-0}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.slot-1}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.slot-2}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.secret}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-00}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-01}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-02}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-03}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-04}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-05}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-06}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-07}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-08}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-09}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-10}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-11}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-12}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-13}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-14}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-15}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-16}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-17}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-18}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-19}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-20}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-21}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-22}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-23}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-24}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-25}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-26}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-27}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-28}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-29}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-30}}
---
{apiVersion: v1, kind: Secret, metadata: {name: peerlock.billing.jobs-31}}
