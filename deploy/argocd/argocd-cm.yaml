# Teaches Argo CD the health of the kinds that users apply. It is a patch for Argo CD's own ConfigMap:
#   kubectl -n argocd patch configmap argocd-cm --patch-file deploy/argocd/argocd-cm.yaml
apiVersion: v1
kind: ConfigMap
metadata:
  name: argocd-cm
data:
  resource.customizations.health.operators.coreos.com_Subscription: &health |
    local status = obj.status or {}
    if status.observedGeneration ~= obj.metadata.generation then
      return { status = "Progressing", message = "Waiting for Steward to read this version of the spec." }
    end

    local holding = {}
    for _, condition in ipairs(status.conditions or {}) do
      if condition.status == "True" then
        holding[condition.type] = condition.message or condition.reason or ""
      end
    end

    if holding.RemovalBlocked then
      return { status = "Degraded", message = holding.RemovalBlocked }
    elseif holding.Suspended then
      return { status = "Suspended", message = holding.Suspended }
    elseif holding.Stalled then
      return { status = "Degraded", message = holding.Stalled }
    elseif holding.Reconciling or not holding.Ready then
      return { status = "Progressing", message = holding.Reconciling or "It is not ready yet." }
    end

    local news = holding.RolledBack or holding.UpgradeAvailable or holding.UpgradeBlocked
    return { status = "Healthy", message = news and (holding.Ready .. " " .. news) or holding.Ready }
  resource.customizations.health.operators.coreos.com_CatalogSource: *health
  resource.customizations.health.operators.coreos.com_OperatorGroup: *health
  resource.customizations.health.operator-steward.io_TeamPolicy: *health
