# A controller and three workers. It needs the secrets `caslet` and `caslet-tls`; docs/server/cluster.md has the commands.
apiVersion: v1
kind: Service
metadata:
  name: controller
spec:
  selector:
    app: caslet
    role: controller
  ports:
    - port: 8777
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: controller
spec:
  serviceName: controller
  replicas: 1
  selector:
    matchLabels: &controller
      app: caslet
      role: controller
  template:
    metadata:
      labels: *controller
    spec:
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      containers:
        - name: controller
          image: caslet
          imagePullPolicy: IfNotPresent
          args: [serve, --host, 0.0.0.0, --data, /data, --tls-cert, /tls/tls.crt, --tls-key, /tls/tls.key]
          envFrom:
            - secretRef:
                name: caslet
          ports:
            - containerPort: 8777
          readinessProbe:
            httpGet:
              path: /healthz
              port: 8777
              scheme: HTTPS
          resources:
            requests:
              cpu: "2"
            limits:
              memory: 8Gi
          volumeMounts:
            - name: data
              mountPath: /data
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: tls
          secret:
            secretName: caslet-tls
  volumeClaimTemplates:
    - metadata:
        name: data
      spec:
        accessModes: [ReadWriteOnce]
        resources:
          requests:
            storage: 100Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: worker
spec:
  replicas: 3
  # One at a time, so that each can hand its blocks to the others.
  strategy:
    rollingUpdate:
      maxSurge: 1
      maxUnavailable: 0
  minReadySeconds: 30
  selector:
    matchLabels: &worker
      app: caslet
      role: worker
  template:
    metadata:
      labels: *worker
    spec:
      enableServiceLinks: false
      terminationGracePeriodSeconds: 300
      securityContext:
        runAsNonRoot: true
        fsGroup: 10001
      # A copy is no use on the machine that holds the original.
      affinity:
        podAntiAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              podAffinityTerm:
                topologyKey: kubernetes.io/hostname
                labelSelector:
                  matchLabels: *worker
      containers:
        - name: worker
          image: caslet
          imagePullPolicy: IfNotPresent
          args: [worker, --join, "https://controller:8777", --listen, "0.0.0.0:8778"]
          env:
            - name: CASLET_CLUSTER_KEY
              valueFrom:
                secretKeyRef:
                  name: caslet
                  key: CASLET_CLUSTER_KEY
            - name: SSL_CERT_DIR
              value: /etc/ssl/certs
            - name: SSL_CERT_FILE
              value: /tls/tls.crt
            - name: TMPDIR
              value: /cache
          ports:
            - containerPort: 8778
            - containerPort: 8779
          resources:
            requests:
              cpu: "4"
            limits:
              memory: 32Gi
          volumeMounts:
            - name: cache
              mountPath: /cache
            - name: tls
              mountPath: /tls
              readOnly: true
      volumes:
        - name: cache
          emptyDir: {}
        - name: tls
          secret:
            secretName: caslet-tls
            items:
              - key: tls.crt
                path: tls.crt
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: worker
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: caslet
      role: worker
