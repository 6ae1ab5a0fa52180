IMAGE: {{ .Params.IMAGE }}
