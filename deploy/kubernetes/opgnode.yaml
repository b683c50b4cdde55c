# Needs a Secret named opgnode, with OPGNODE_DATABASE_URL and OPGNODE_BROKER_URL. See docs/deployment.md.
apiVersion: v1
kind: ConfigMap
metadata:
  name: opgnode
data:
  OPGNODE_PACS: PACS@pacs.example:104
  OPGNODE_TIME_ZONE: Europe/Berlin
  OPGNODE_HTTP_HOST: 0.0.0.0
  # The senders, as the listener's pod sees their addresses.
  OPGNODE_ALLOWED_ADDRESSES: 192.0.2.10
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: opgnode-spool
spec:
  accessModes: [ReadWriteMany]
  resources:
    requests: { storage: 100Gi }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: opgnode-listener
spec:
  replicas: 1
  strategy: { type: Recreate }
  selector:
    matchLabels: { app: opgnode, role: listener }
  template:
    metadata:
      labels: { app: opgnode, role: listener }
    spec:
      # Service links would set OPGNODE_* variables, which are errors unless they are settings.
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: listener
          image: opgnode:0.3.0
          args: [serve, --host, 0.0.0.0, --workers, "0", --http-port, "8080"]
          env:
            - name: OPGNODE_DATABASE_URL # required: SQLite on a shared volume can be corrupted
              valueFrom: { secretKeyRef: { name: opgnode, key: OPGNODE_DATABASE_URL, optional: false } }
          envFrom:
            - configMapRef: { name: opgnode }
            - secretRef: { name: opgnode }
          ports:
            - { name: dicom, containerPort: 11112 }
            - { name: http, containerPort: 8080 }
          # Not /health: with the broker down, the listener must still take images.
          readinessProbe:
            tcpSocket: { port: http }
          livenessProbe:
            tcpSocket: { port: http }
            initialDelaySeconds: 60
          resources:
            requests: { cpu: 250m, memory: 512Mi }
            limits: { memory: 2560Mi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spool, mountPath: /var/lib/opgnode }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: spool, persistentVolumeClaim: { claimName: opgnode-spool } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: opgnode-worker
spec:
  replicas: 2
  selector:
    matchLabels: { app: opgnode, role: worker }
  template:
    metadata:
      labels: { app: opgnode, role: worker }
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext: { runAsNonRoot: true, runAsUser: 10001, fsGroup: 10001, fsGroupChangePolicy: OnRootMismatch }
      containers:
        - name: worker
          image: opgnode:0.3.0
          args: [worker]
          env:
            - { name: OMP_NUM_THREADS, value: "2" }
            - name: OPGNODE_DATABASE_URL
              valueFrom: { secretKeyRef: { name: opgnode, key: OPGNODE_DATABASE_URL, optional: false } }
          envFrom:
            - configMapRef: { name: opgnode }
            - secretRef: { name: opgnode }
          resources:
            requests: { cpu: "2", memory: 2Gi }
            limits: { memory: 4Gi }
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: spool, mountPath: /var/lib/opgnode }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: spool, persistentVolumeClaim: { claimName: opgnode-spool } }
        - { name: tmp, emptyDir: {} }
---
apiVersion: v1
kind: Service
metadata:
  name: opgnode
spec:
  selector: { app: opgnode, role: listener }
  ports:
    - { name: dicom, port: 11112, targetPort: dicom }
    - { name: http, port: 8080, targetPort: http }
