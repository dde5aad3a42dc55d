#!/bin/sh
# Gives an LMS a RabbitMQ account that can publish to its own exchange and read its own queue, and nothing else.
# Usage, where rabbitmqctl works: lms-account.sh NAME [VIRTUAL_HOST]. NAME is the one given to `wenda lms add`.
# A new account's password is read from standard input. An existing account keeps its password.
set -eu
name=$1
vhost=${2:-/}
case $name in
  '' | *[!a-z0-9_-]*) echo "NAME must consist of lower-case letters, digits, hyphens and underscores" >&2; exit 2 ;;
esac
resource="$(echo "${WENDA_AMQP_NAMESPACE:-wenda}.lms.$name" | sed 's/\./\\./g')"

rabbitmqctl list_users --silent </dev/null | cut -f1 | grep -qxF -e "$name" || rabbitmqctl add_user "$name"
# In order: configure (its own reply queues, named by the broker), write, read.
rabbitmqctl set_permissions --vhost "$vhost" "$name" '^amq\.gen-' "^$resource\$" "^($resource|amq\\.gen-.*)\$"
