FROM wiretag-test/base
COPY installed /opt/rabbitmq
RUN echo "loopback_users.guest = false" >/opt/rabbitmq/etc/rabbitmq/rabbitmq.conf
ENV HOME=/opt/rabbitmq/var/lib/rabbitmq LANG=C.UTF-8 PATH=/opt/rabbitmq/bin:/usr/bin RABBITMQ_LOGS=-
CMD ["rabbitmq-server"]
