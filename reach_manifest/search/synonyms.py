"""Words that people and APIs use for the same thing, in English and Chinese.

Only the common vocabulary of software and business belongs here, and no one API's own words.
A word marked `~` has other common senses: it leads to its line, but the line does not lead to it.
"""

from collections.abc import Iterable
from functools import cache
from typing import Literal

from reach_manifest.search.index import terms

Intent = Literal["read", "change"]

_READING = """
    get fetch retrieve read view 获取 查看 查询 读取 显示 查
    list browse 列出 列表 哪些
    search find lookup 搜索 查找 搜 找
    download export 下载 导出
    check verify validate 检查 验证 校验
    compare diff versus 比较 对比
    calculate compute 计算
"""
_CHANGING = """
    create add ~new ~make ~open ~build 创建 新建 添加 新增 增加
    add append insert ~put attach 加入 添加 加
    update edit modify change set ~rename ~close ~reopen 更新 修改 编辑 设置 更改 重命名 ~关闭 改
    delete remove erase clear ~drop ~empty 删除 移除 删掉 清除 删
    cancel abort revoke 取消 撤销
    send ~post notify 发送 通知 发
    upload import 上传 导入
    start begin run launch trigger 开始 启动 运行 触发
    stop pause halt 停止 暂停
    enable activate 启用 开启
    disable deactivate 禁用 停用
    close 关闭
    lock 锁定
    merge 合并
    move transfer 移动 转移 转让
    copy duplicate clone 复制
    assign 分配 指派
    invite 邀请
    approve accept 批准 审批
    subscribe follow watch 订阅 关注
    save store 保存 收藏
    book reserve 预订 预约
    pay payment 支付 付款
    refund 退款
"""
_THINGS = """
    my mine current authenticated 我的 当前
    user account profile 用户 账号 账户
    person people 人员
    member 成员
    customer client 客户 顾客
    employee staff 员工
    organization organisation org company 组织 公司
    team group 团队 群组
    department 部门
    role 角色
    permission access 权限
    login signin 登录
    password 密码
    token 令牌
    key secret 密钥
    detail info information 详情 信息
    status state 状态
    setting config configuration preference 配置
    count number total 数量 多少
    statistics stats metric 统计 指标
    history log 历史 日志
    latest newest recent 最新 最近
    version release 版本 发布
    name title 名称 名字 标题
    description 描述
    category 分类 类别
    label tag 标签
    comment reply 评论 回复
    review 评价 审查
    rating score 评分
    recommend recommendation suggest 推荐
    image picture photo pic 图片 照片
    video 视频
    file document doc 文件 文档
    folder directory 文件夹 目录
    attachment 附件
    content 内容
    link url 链接
    message sms 消息 短信
    email mail 邮件 邮箱
    notification alert 通知 提醒
    phone mobile 电话 手机
    contact 联系人
    address location 地址 位置
    city 城市
    country 国家
    language 语言
    translate translation 翻译
    time 时间
    date 日期
    calendar schedule 日历 日程
    event activity 事件 活动
    meeting 会议
    task job todo 任务
    project 项目
    milestone 里程碑
    issue ticket ~bug 问题 工单 议题
    report 报告 报表
    template 模板
    repository repo 仓库
    branch 分支
    commit 提交
    pull pr 拉取
    request 请求
    code 代码
    workflow pipeline 工作流 流水线
    deploy deployment 部署
    webhook hook 钩子
    application app 应用
    server host 服务器
    database db 数据库
    device 设备
    order purchase 订单
    product item goods 商品 产品
    stock inventory 库存
    price cost fare 价格 费用
    invoice bill 发票 账单
    balance 余额
    currency 货币 汇率
    discount coupon 折扣 优惠
    shipment shipping delivery 物流 快递 发货
    weather forecast 天气
    temperature 温度 气温
"""


def synonyms(term: str) -> list[str]:
    """The other terms that mean the same as this one."""
    return _by_term().get(term, [])


def intent_of(terms: Iterable[str]) -> Intent | None:
    """Whether the first verb among these terms reads or changes something, if there is a verb."""
    return next(filter(None, map(_intents().get, terms)), None)


@cache
def _intents() -> dict[str, Intent]:
    verbs: dict[Intent, str] = {"change": _CHANGING, "read": _READING}
    return {_term(word): intent for intent, words in verbs.items() for word in words.split()}


@cache
def _by_term() -> dict[str, list[str]]:
    by_term: dict[str, list[str]] = {}
    for line in (_READING + _CHANGING + _THINGS).splitlines():
        targets = [_term(word) for word in line.split() if not word.startswith("~")]
        for term in map(_term, line.split()):
            by_term.setdefault(term, []).extend(other for other in targets if other != term)
    return by_term


def _term(word: str) -> str:
    """A word stands for its last term, which for a long Chinese word is its last pair."""
    return terms(word)[-1]
