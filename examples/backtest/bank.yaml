openapi: 3.1.0
info: { title: The bank, version: "1" }
paths:
  /cards/{id}/freeze:
    post:
      parameters: [{ name: id, in: path, required: true, schema: { type: string } }]
      responses:
        "200": { description: It is frozen, content: { application/json: { example: { state: frozen } } } }
  /refunds:
    post:
      responses:
        "201": { description: It is paid }
