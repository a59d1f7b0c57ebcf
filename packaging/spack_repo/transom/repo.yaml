repo:
  namespace: transom
  api: v2.0
