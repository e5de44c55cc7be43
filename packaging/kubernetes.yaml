# Two instances of graphpg-events. Name your image below, and make the Secret first:
#
#   kubectl create secret generic graphpg-events --from-literal=database-url=… --from-literal=webhook-secret=…
apiVersion: v1
kind: ConfigMap
metadata:
  name: graphpg-events
data:
  .env: |
    DATABASE_URL=${file:/run/secrets/graphpg-events/database-url}
    GRAPHPG_CONSOLE_TOKEN=${file:/run/secrets/graphpg-events/console-token:-}
    GRAPHPG_API_TOKEN=${file:/run/secrets/graphpg-events/api-token:-}
  graphpg.yaml: |
    events:
      environment: production
      listen: 0.0.0.0:9464
      triggers:
        order_changed:
          table: orders
          url: https://example.com/webhooks
          secret: ${file:/run/secrets/graphpg-events/webhook-secret}
      # With an api-token in the Secret, this serves the API and the portal.
      # webhooks: { listen: "0.0.0.0:9465" }
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: graphpg-events
spec:
  replicas: 2
  selector:
    matchLabels: { app.kubernetes.io/name: graphpg-events }
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  template:
    metadata:
      labels: { app.kubernetes.io/name: graphpg-events }
    spec:
      # Longer than the preStop sleep and delivery.shutdown_grace, which is 25 seconds, together.
      terminationGracePeriodSeconds: 50
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65534
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: graphpg-events }
      containers:
        - name: graphpg-events
          image: graphpg-events:0.3.0
          args: [run, --log-format, json]
          ports:
            - { name: private, containerPort: 9464 }
            - { name: public, containerPort: 9465 }
          # This stays well while the database is away, because a restart would not help.
          livenessProbe:
            httpGet: { path: /live, port: private }
            timeoutSeconds: 5
          readinessProbe:
            httpGet: { path: /ready, port: private }
            periodSeconds: 5
            timeoutSeconds: 3
          # Traffic keeps coming for a moment after a pod is told to end. This needs Kubernetes 1.30.
          lifecycle:
            preStop: { sleep: { seconds: 10 } }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: configuration, mountPath: /etc/graphpg-events, readOnly: true }
            - { name: secrets, mountPath: /run/secrets/graphpg-events, readOnly: true }
      volumes:
        - name: configuration
          configMap: { name: graphpg-events }
        - name: secrets
          # The mode is 0440.
          secret: { secretName: graphpg-events, defaultMode: 288 }
---
apiVersion: v1
kind: Service
metadata:
  name: graphpg-events
spec:
  selector: { app.kubernetes.io/name: graphpg-events }
  ports:
    # Probes, metrics and the console. Keep this one inside the cluster.
    - { name: private, port: 9464, targetPort: private }
    - { name: public, port: 9465, targetPort: public }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: graphpg-events
spec:
  maxUnavailable: 1
  # No instance is ready while the database is away, which must not hold up the drain of a node.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: graphpg-events }
