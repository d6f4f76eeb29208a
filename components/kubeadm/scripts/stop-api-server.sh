stop_api_server "$LEAVING_NODE" "$LEAVING_ADDRESS"
